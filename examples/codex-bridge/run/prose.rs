//! A guess at whether a final message is really a question.

const MARKER: &str = "CODEX_BRIDGE_PROSE_QUESTION_HINT: ";
const ASKS: [&str; 9] = ["authorize", "confirm", "choose", "decide", "provide", "clarify", "advise", "tell", "select"];

pub(crate) fn may_be_asking(message: &str) -> bool {
    // If a message has both markers, a needless look costs less than a missed question.
    let marked = message.lines().filter_map(|line| line.strip_prefix(MARKER)?.parse::<bool>().ok()).max();
    marked.unwrap_or_else(|| message.contains(['?', '？']) || says_please(message))
}

fn says_please(message: &str) -> bool {
    let is_boundary = |c: char| !c.is_alphanumeric();
    let words = message.split_whitespace();
    words.clone().zip(words.skip(1)).any(|(first, second)| {
        first.rsplit(is_boundary).next().is_some_and(|word| word.eq_ignore_ascii_case("please"))
            && second
                .split(is_boundary)
                .next()
                .is_some_and(|word| ASKS.iter().any(|ask| word.eq_ignore_ascii_case(ask)))
    })
}
