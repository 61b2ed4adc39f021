//! Patterns that DataFusion would refuse or misread, in forms that it reads right.

/// The regular expression that matches what a SIMILAR TO pattern does.
pub(super) fn similar_to_regex(pattern: &str, escape: char) -> String {
    let (mut characters, mut regex, mut is_in_class) = (pattern.chars(), String::new(), false);
    while let Some(character) = characters.next() {
        match character {
            _ if character == escape => {
                let literal = characters.next().unwrap_or(escape);
                regex += &format!(r"\x{{{:x}}}", u32::from(literal));
            }
            '[' | ']' => {
                is_in_class = character == '[';
                regex.push(character);
            }
            '\\' => regex.push_str(r"\\"),
            _ if is_in_class => regex.push(character),
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '.' | '^' | '$' => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    format!("(?s)^(?:{regex})$")
}
