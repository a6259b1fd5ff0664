//! Hides what differs from run to run in a command's output: generated names, dates, ages and the order of table rows.

const AGE_COLUMNS: [&str; 6] = ["AGE", "Age", "DURATION", "LAST SEEN", "FirstSeen", "LastSeen"];

/// The lines of a command's output, in a form that two runs have in common.
pub fn comparable(output: &str) -> Vec<String> {
    let mut lines = output.trim_end().lines().peekable();
    let mut masked: Vec<String> = Vec::new();
    while let Some(line) = lines.next() {
        masked.push(mask_line(line));
        let rule = lines.next_if(|next| next.trim_start().starts_with("----"));
        if rule.is_some() || is_upper_case_header(line) {
            let mut rows = Vec::new();
            while let Some(row) = lines.next_if(|row| !row.trim().is_empty() && indent(row) >= indent(line)) {
                rows.push(mask_row(line, row));
            }
            rows.sort();
            masked.extend(rows);
        }
    }
    for rows in masked.chunk_by_mut(|a, b| has_no_order(a) && has_no_order(b) && first_word(a) == first_word(b)) {
        rows.sort();
    }
    // How often a watch sees the same state is a race, so a repeated report of waiting counts once.
    masked.dedup_by(|a, b| a == b && a.to_lowercase().starts_with("waiting"));
    masked
}

/// A list without a header is ordered by generated names too. A drain evicts its pods all at once.
fn has_no_order(line: &str) -> bool {
    line.contains("-*") || line.starts_with("evicting pod ") || line.ends_with(" evicted")
}

fn first_word(line: &str) -> &str {
    line.split([' ', '/', '-']).next().unwrap_or_default()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_upper_case_header(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_uppercase()) && cells(line).len() > 1 && line == line.to_uppercase()
}

/// Tabs separate cells. In a line without tabs, two spaces or more do.
fn cells(line: &str) -> Vec<&str> {
    let separator = if line.contains('\t') { "\t" } else { "  " };
    line.split(separator).map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

fn mask_row(header: &str, row: &str) -> String {
    let columns = cells(header);
    let is_of_nodes = columns.contains(&"ROLES");
    let mut masked = Vec::new();
    for (index, cell) in cells(row).into_iter().enumerate() {
        masked.push(match columns.get(index).copied().unwrap_or_default() {
            title if AGE_COLUMNS.contains(&title) => mask_words(cell, |word, _| is_age(word)),
            "CREATED AT" => "*".into(),
            // The recorder's kubelet gives pods no address.
            "IP" => "*".into(),
            // The recorder's nodes send no heartbeat, and its kubelet gives no reason for an exit.
            "STATUS" if is_of_nodes => cell.replace("Unknown", "Ready"),
            "STATUS" => cell.replace("ExitCode:0", "Completed").replace("ExitCode:1", "Error"),
            _ => mask_line(cell),
        });
    }
    masked.join(" | ")
}

fn mask_line(line: &str) -> String {
    const CALENDAR: &str = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
    for key in ["uid: ", "uid=", "Time: \"", "Timestamp: \"", "resourceVersion: "] {
        if let Some((start, _)) = line.split_once(key) {
            return format!("{} *", mask_line(start));
        }
    }
    let is_dated = line.contains(" +0000")
        || line.split([' ', '\t']).any(|word| word.matches(':').count() == 2 && word.len() == 8);
    let is_date_part =
        |word: &str| word.chars().all(|c| c.is_ascii_digit()) || CALENDAR.split(' ').any(|name| name == word);
    let has_age = line.starts_with("Duration:") || line.ends_with(" ago");
    let masked = mask_words(line, |word, before| {
        is_generated(word) && "-=".contains(before) || is_dated && is_date_part(word) || has_age && is_age(word)
    });
    masked.replace(":*.* ", ":* ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Puts `*` for each word that `is_hidden` picks. It is given the word and the character before it.
fn mask_words(text: &str, is_hidden: impl Fn(&str, char) -> bool) -> String {
    let (mut masked, mut before) = (String::new(), ' ');
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        masked += if !word.is_empty() && is_hidden(word, before) { "*" } else { word };
        masked += &piece[word.len()..];
        before = piece.chars().last().unwrap_or(' ');
    }
    masked
}

/// A hash, a random ending, or the minute for which a CronJob made a Job.
fn is_generated(word: &str) -> bool {
    word.len() == 8 && word.chars().all(|c| c.is_ascii_digit())
        || matches!(word.len(), 5..=10) && word.chars().all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c))
}

fn is_age(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.ends_with(['s', 'm', 'h'])
        && word.chars().all(|c| c.is_ascii_digit() || "hms".contains(c))
}

#[test]
fn ages_names_and_the_order_of_rows_are_hidden() {
    assert_eq!(
        comparable("NAME        READY   AGE\nweb-bcdfg   1/1     5s\nweb-hjklm   0/1     2m3s"),
        comparable("NAME        READY   AGE\nweb-npqrs   0/1     1s\nweb-tvwxz   1/1     9s"),
    );
}

#[test]
fn amounts_statuses_and_the_order_of_other_lines_are_compared() {
    let pairs = [
        ("Requests:\n  cpu:  100m", "Requests:\n  cpu:  200m"),
        ("NAME   CPU    AGE\nweb    100m   5s", "NAME   CPU    AGE\nweb    200m   5s"),
        ("NAME   STATUS\nweb    Unknown", "NAME   STATUS\nweb    Ready"),
        ("spec:\n  replicas: 1\nstatus:\n  replicas: 2", "spec:\n  replicas: 2\nstatus:\n  replicas: 1"),
        ("op=Exists for 300s", "op=Exists for 30s"),
    ];
    for (real, wrong) in pairs {
        assert_ne!(comparable(real), comparable(wrong));
    }
}
