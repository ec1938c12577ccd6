"""Column and table names as words that a person can read out."""

import re

# fmt: off
SPELLED_OUT = {
    "acct": "account", "amt": "amount", "avg": "average", "bal": "balance", "chng": "change", "cnt": "count",
    "ct": "count", "cust": "customer", "freq": "frequency", "hrs": "hours", "int'l": "international",
    "intl": "international", "mins": "minutes", "nbr": "number", "num": "number", "pct": "percent",
    "pmt": "payment", "qty": "quantity", "secs": "seconds", "serv": "service", "svc": "service",
    "trans": "transaction", "txn": "transaction", "txns": "transactions", "vmail": "voicemail",
}
CAPITALS = {"api", "arpu", "arr", "csat", "eur", "gb", "gbp", "id", "ltv", "mb", "mrr", "nps", "sms", "tv", "usd"}
# What is surely counted. "Charges" and "sales" are plural too, but they are money.
COUNTED = {
    "account", "booking", "call", "cancellation", "claim", "click", "complaint", "contact", "delivery",
    "dependent", "device", "download", "email", "error", "event", "failure", "invoice", "item", "login",
    "message", "order", "outage", "product", "purchase", "receipt", "referral", "relationship", "seat",
    "session", "subscription", "ticket", "transaction", "trip", "user", "view", "visit",
}
# fmt: on
PERIODS = ("seconds", "minutes", "hours", "days", "weeks", "months", "years")
_SHORT_PERIODS = {"d": "days", "w": "weeks", "mo": "months", "mon": "months", "y": "years"}
_WORD_BREAK = r"[\s_.]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-z]{2})(?=\d)"
_WINDOW = rf" (?:in )?(?:the )?(last |past )?(\d+) ?({'|'.join([*PERIODS, *_SHORT_PERIODS])})$"


def readable(name: str) -> str:
    """A name as words for the middle of a sentence. One with letters that English lacks keeps its spelling.

    >>> [readable(name) for name in ("MonthlyCharges", "support_tickets_90d", "Total_Trans_Ct", "Churn?")]
    ['monthly charges', 'support tickets in 90 days', 'total transaction count', 'churn']
    """
    if not name.isascii():
        return one_line(name.replace("_", " "))
    spelled = name.lower() if name.isupper() and len(name) > 3 else name
    text = " ".join(_word(word) for word in re.split(_WORD_BREAK, spelled.rstrip("?: ")) if word)
    text = re.sub(r"^(?:no of|(?:number|n)(?: of)?) (?=.*s\b)", "number of ", text)
    return one_line(re.sub(_WINDOW, _window, text) or name)


def _word(word: str) -> str:
    lower = word.lower()
    if lower in SPELLED_OUT:
        return SPELLED_OUT[lower]
    return word.upper() if lower in CAPITALS or (word.isupper() and len(word) > 1) else lower


def _window(found: re.Match[str]) -> str:
    last, number, period = found[1], found[2], _SHORT_PERIODS.get(found[3], found[3])
    return f" in {'the last ' if last else ''}{number} {singular(period) if number == '1' else period}"


def moment_of(words: str) -> str:
    """What a date column is the date of: "signup date" is that of the signup."""
    return re.sub(r"^date of | (date|at|on|time|timestamp|ts|dt)$", "", words, flags=re.IGNORECASE)


def one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def is_plural(words: str) -> bool:
    return bool(re.search(r"[a-z][a-hj-rtv-z]s$", words))  # not status, address or analysis


def singular(words: str) -> str:
    """Of the last word.

    >>> [singular(words) for words in ("support tickets", "deliveries", "searches", "purchases", "GB")]
    ['support ticket', 'delivery', 'search', 'purchase', 'GB']
    """
    if not is_plural(words):
        return words
    if re.search(r"(?<!mov)(?<!cook)ies$", words):
        return words[:-3] + "y"
    return words[:-2] if re.search(r"(ss|sh|ch|x|[nt]us)es$", words) else words[:-1]


def plural(words: str) -> str:
    if re.search(r"[^aeiou]y$", words):
        return words[:-1] + "ies"
    return words + ("es" if re.search(r"(s|sh|ch|x)$", words) else "s")


def literal(text: str) -> str:
    """Text that can stand in a template without being read as a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")
