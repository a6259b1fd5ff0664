//! A CronJob's schedule and time zone.

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const DAYS: &str = "sun mon tue wed thu fri sat";

/// For each field: its least and greatest value, and the names of its values.
const FIELDS: [(u32, u32, &str); 5] = [(0, 59, ""), (0, 23, ""), (1, 31, ""), (1, 12, MONTHS), (0, 6, DAYS)];

/// What is wrong with a schedule.
pub fn fault(schedule: &str) -> Option<String> {
    let has_zone = schedule.starts_with("TZ=") || schedule.starts_with("CRON_TZ=");
    let schedule = schedule.split_once(' ').filter(|_| has_zone).map_or(schedule, |(_, rest)| rest.trim());
    if schedule.starts_with('@') {
        let known = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
        let is_known = known.contains(&schedule) || schedule.starts_with("@every ");
        return (!is_known).then(|| format!("unrecognized descriptor: {schedule}"));
    }
    let words: Vec<&str> = schedule.split_whitespace().collect();
    if words.len() != FIELDS.len() {
        return Some(format!("expected exactly 5 fields, found {}: [{}]", words.len(), words.join(" ")));
    }
    let ranges = words.iter().zip(FIELDS).flat_map(|(word, field)| word.split(',').map(move |range| (range, field)));
    ranges.filter(|(range, _)| !range.is_empty()).find_map(|(range, field)| check_range(range, field).err())
}

/// One of `*`, `5`, `1-5` and `mon-fri`, with an optional `/step`.
fn check_range(text: &str, (least, most, names): (u32, u32, &str)) -> Result<(), String> {
    let number = |word: &str| {
        word.parse::<u32>()
            .map_err(|_| format!("failed to parse int from {word}: strconv.Atoi: parsing {word:?}: invalid syntax"))
    };
    let value = |word: &str| match names.split_whitespace().position(|name| name.eq_ignore_ascii_case(word)) {
        Some(place) => Ok(least + place as u32),
        None => number(word),
    };
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let (start, end) = match range.split('-').collect::<Vec<_>>()[..] {
        ["*" | "?", ..] => (least, most),
        [only] if text.contains('/') => (value(only)?, most),
        [only] => (value(only)?, value(only)?),
        [start, end] => (value(start)?, value(end)?),
        _ => return Err(format!("too many hyphens: {text}")),
    };
    let fault = match () {
        _ if step.contains('/') => "too many slashes".into(),
        _ if number(step)? == 0 => "step of range should be a positive number".into(),
        _ if start < least => format!("beginning of range ({start}) below minimum ({least})"),
        _ if end > most => format!("end of range ({end}) above maximum ({most})"),
        _ if start > end => format!("beginning of range ({start}) beyond end of range ({end})"),
        _ => return Ok(()),
    };
    Err(format!("{fault}: {text}"))
}

/// Only a zone's area is looked up, so a misspelt city passes.
pub fn time_zone(name: &str) -> Vec<String> {
    const AREAS: &str = "Africa America Antarctica Arctic Asia Atlantic Australia Brazil Canada Chile Etc Europe Indian \
                         Mexico Pacific US";
    const ALONE: &str = "CET CST6CDT Cuba EET EST EST5EDT Egypt Eire GB GB-Eire GMT GMT+0 GMT-0 GMT0 Greenwich HST \
                         Hongkong Iceland Iran Israel Jamaica Japan Kwajalein Libya MET MST MST7MDT NZ NZ-CHAT Navajo \
                         PRC PST8PDT Poland Portugal ROC ROK Singapore Turkey UCT UTC Universal W-SU WET Zulu";
    let is_known = match name.split_once('/') {
        Some((area, place)) => {
            AREAS.split(' ').any(|it| it == area) && place.starts_with(char::is_uppercase) && !place.contains(' ')
        }
        None => ALONE.split(' ').any(|it| it == name),
    };
    match name {
        _ if is_known => Vec::new(),
        "" => vec!["timeZone must be nil or non-empty string".into()],
        "Local" => vec!["timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones".into()],
        _ => vec![format!("unknown time zone {name}")],
    }
}
