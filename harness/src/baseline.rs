//! Known failures, so that a run goes red only for news.
