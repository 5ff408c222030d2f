name: scopecheck
version: "1"
kind: platform
description: A loopback chat platform, and tools that call Hermes's own readers
