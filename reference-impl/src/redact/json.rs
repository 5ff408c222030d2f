//! The inside of a JSON string, as each common library writes it.

/// Which characters a writer escapes beyond those that JSON requires, and how.
#[derive(Clone, Copy)]
pub(super) struct JsonStyle {
    /// These become `\uXXXX`, even if they have a shorter escape.
    numbered: &'static str,
    /// So does all that is not ASCII.
    ascii_only: bool,
    upper_case: bool,
    slash: Slash,
}

/// When `/` becomes `\/`.
#[derive(Clone, Copy, PartialEq)]
enum Slash {
    Never,
    Always,
    AfterLessThan,
}

impl JsonStyle {
    /// JavaScript, Ruby, Perl and serde_json.
    pub(super) const MINIMAL: Self = Self::numbering("");

    pub(super) const PYTHON: Self = Self::numbering("\x7f").ascii_only();

    const VARIANTS: [Self; 16] = [
        // Go and Rails, then Go before 1.22.
        Self::numbering("<>&\u{2028}\u{2029}"),
        Self::numbering("<>&\u{2028}\u{2029}\x08\x0c"),
        // Gson.
        Self::numbering("<>&='\u{2028}\u{2029}"),
        // Go and Gson with their escaping of HTML off.
        Self::numbering("\u{2028}\u{2029}"),
        // Jackson, then with `ESCAPE_NON_ASCII`.
        Self::MINIMAL.upper_case(),
        Self::MINIMAL.upper_case().ascii_only(),
        // org.json.
        Self::MINIMAL.slash(Slash::AfterLessThan),
        // PHP, then with `JSON_UNESCAPED_SLASHES`.
        Self::MINIMAL.ascii_only().slash(Slash::Always),
        Self::MINIMAL.ascii_only(),
        // PHP with `JSON_UNESCAPED_UNICODE`; Swift and Android.
        Self::numbering("\u{2028}\u{2029}").slash(Slash::Always),
        Self::MINIMAL.slash(Slash::Always),
        // .NET's System.Text.Json.
        Self::numbering("<>&'\"+`\x7f").ascii_only().upper_case(),
        // Newtonsoft.Json and PowerShell 7, then Windows PowerShell.
        Self::numbering("\u{85}\u{2028}\u{2029}"),
        Self::numbering("<>&'\u{85}\u{2028}\u{2029}"),
        // Jinja's `tojson`.
        Self::numbering("<>&'\x7f").ascii_only(),
        // jq.
        Self::numbering("\x7f"),
    ];

    /// `secret` in each of the variants, or just once if none of them would write it differently.
    pub(super) fn variants(secret: &[u8]) -> Vec<Vec<u8>> {
        let is_agreed = |byte: &u8| match byte {
            b' '..=b'~' => !b"<>&'\"+=`/".contains(byte),
            _ => b"\n\r\t".contains(byte),
        };
        match secret.iter().all(is_agreed) {
            true => vec![Self::MINIMAL.encode(secret)],
            false => Self::VARIANTS.map(|style| style.encode(secret)).into(),
        }
    }

    /// Bytes that are not UTF-8 pass through.
    pub(super) fn encode(self, secret: &[u8]) -> Vec<u8> {
        let mut form = Vec::with_capacity(secret.len());
        for chunk in secret.utf8_chunks() {
            for character in chunk.valid().chars() {
                self.push(character, &mut form);
            }
            form.extend(chunk.invalid());
        }
        form
    }

    fn push(self, character: char, form: &mut Vec<u8>) {
        let escapes_slash = || match self.slash {
            Slash::Never => false,
            Slash::Always => true,
            Slash::AfterLessThan => form.ends_with(b"<"),
        };
        match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' => form.push(character as u8),
            _ if self.numbered.contains(character) => self.push_numbered(character, form),
            '"' | '\\' | '\n' | '\r' | '\t' => form.extend((character as u8).escape_ascii()),
            '\x08' => form.extend(br"\b"),
            '\x0c' => form.extend(br"\f"),
            '/' if escapes_slash() => form.extend(br"\/"),
            ..' ' => self.push_numbered(character, form),
            '\u{80}'.. if self.ascii_only => self.push_numbered(character, form),
            _ => form.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }

    fn push_numbered(self, character: char, form: &mut Vec<u8>) {
        for unit in character.encode_utf16(&mut [0; 2]) {
            let escape = match self.upper_case {
                true => format!("\\u{unit:04X}"),
                false => format!("\\u{unit:04x}"),
            };
            form.extend(escape.bytes());
        }
    }

    const fn numbering(numbered: &'static str) -> Self {
        Self {
            numbered,
            ascii_only: false,
            upper_case: false,
            slash: Slash::Never,
        }
    }

    const fn ascii_only(mut self) -> Self {
        self.ascii_only = true;
        self
    }

    const fn upper_case(mut self) -> Self {
        self.upper_case = true;
        self
    }

    const fn slash(mut self, slash: Slash) -> Self {
        self.slash = slash;
        self
    }
}
