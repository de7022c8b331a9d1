"""The built-in finders. Each takes a text's shape and gives the offsets of what it finds.

A pattern proposes, and a library checks. Most texts fail a finder's hint, and cost one quick scan.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from stackner.text.tokenizer import EMAIL, SITE, URL

_Ranges = Iterator[tuple[int, int]]
_START = r"(?<![^\W_])"
_GROUP = re.compile(r"\d+(?=[xX]\d)|[^\W_]+")
_GOES_ON = re.compile(r"(?![xX]\d)[^\W_]|[-.]\d")


def _longest(found: re.Match[str], *checks: Callable[[str], bool]) -> int | None:
    """The end of the longest run of the match's first groups that passes, by the first check that
    any passes. Another number may follow it, and one on the next line is the last resort.
    """
    text, start = found.string, found.start()
    ends = [group.end() for group in _GROUP.finditer(text, start, found.end())][::-1]
    ends = [end for end in ends if not _GOES_ON.match(text, end)]
    ends.sort(key=lambda end: text.count("\n", start, end))
    runs = [(" ".join(text[start:end].split()), end) for end in ends]
    return next((end for check in checks for run, end in runs if check(run)), None)


def _checked(
    pattern: re.Pattern[str], shape: str, end_of: Callable[[re.Match[str]], int | None]
) -> _Ranges:
    at = 0
    while found := pattern.search(shape, at):
        if end := end_of(found):
            yield found.start(), end
        at = end or found.start() + 1


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


_EMAIL = re.compile(_START + EMAIL)
_URL = re.compile(rf"{_START}(?:{URL}|(?<![@.-])(?:{SITE})(?!@))")


def _emails(shape: str) -> _Ranges:
    return (found.span() for found in _EMAIL.finditer(shape))


def _urls(shape: str) -> _Ranges:
    return (found.span() for found in _URL.finditer(shape))


_IP = re.compile(
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
    r"|(?<!\w)(?i:[0-9a-f]{0,4}:){2,8}(?:\d{1,3}(?:\.\d{1,3}){3}|(?i:[0-9a-f]{1,4}))?(?!\w)"
)


def _ip_end(found: re.Match[str]) -> int | None:
    try:
        ipaddress.ip_address(found[0])
    except ValueError:
        return None
    # `a::b` and `x[::2]` are code.
    return found.end() if _digits(found[0]) and (len(found[0]) > 5 or found[0] == "::1") else None


def _ip_addresses(shape: str) -> _Ranges:
    return _checked(_IP, shape, _ip_end)


_IBAN = re.compile(rf"{_START}[A-Za-z]{{2}}\d\d(?:(?:-|\s{{0,2}})[A-Za-z0-9]){{11,30}}")


def _ibans(shape: str) -> _Ranges:
    from stdnum import iban

    def is_iban(number: str) -> bool:
        return iban.is_valid(number, check_country=False)

    return _checked(_IBAN, shape, lambda found: _longest(found, is_iban))


_CARD = re.compile(
    rf"{_START}(?<!\d[.,])(?:[3-6]\d|2[2-7])\d\d"
    r"(?:\d{9,15}|(?:(?:[-.]|\s{1,2})\d{3,6}){2,4})"
)


def _cards(shape: str) -> _Ranges:
    from stdnum import luhn

    def is_card(number: str) -> bool:
        return 13 <= len(digits := _digits(number)) <= 19 and luhn.is_valid(digits)

    def is_usual_card(number: str) -> bool:  # so that a security code is not taken in
        return len(_digits(number)) <= 16 and is_card(number)

    return _checked(_CARD, shape, lambda found: _longest(found, is_usual_card, is_card))


_GAP = r"(?:[ ]?[-./¯][ ]?|\s{0,2})"
_PHONE = re.compile(
    rf"""{_START} (?<![\d][-.,/:]) (?:
      (?P<international> \(?(?:\+[ ]?|00)[1-9] (?:\)?{_GAP}\(?\d){{6,17}} )
    | (?P<american> (?:1[-. ]?)? (?:\(\d{{3}}\){_GAP}|\d{{3}}(?=\D){_GAP})
                    \d{{3}}(?=\D){_GAP}\d{{4}} (?![-.,]?\d) )
    | (?! \d\d?[-./]\d\d?[-./]\d{{4}} | \d\d?/\d\d?/\d
        | \d{{4}}[-./]\d\d[-./]\d\d(?![-./]?\d) )                               # a date
      (?! (?:19|20)\d\d{_GAP}(?:19|20)\d\d(?!\d) | \d+\.\d\d?(?![.\d]) )        # years, or a price
      \(?\d\d (?:\)?{_GAP}\d){{5,13}}
    )""",
    re.VERBOSE,
)
_PHONE_CUE = re.compile(
    r"\b(?:(?:tele|cell)?phone|tel|telefon|tlf|mobile?|cell|fax|whatsapp|call|ring|dial|reach)\b"
    r"(?:\W{1,3}(?:me|us|him|her|them|back|on|at|is|no|number))*\W{0,4}$",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"(?:,?[ ]?(?i:x|ext\.?|extension)[ ]?\d{1,6})?")
_GROUPS_OF_FOUR = re.compile(r"\w{4} \d{4} \d{4} ")  # the middle of an account number
# Where a national number starts with 0. Their plans together cover most such numbers elsewhere.
_REGIONS = ("GB", "DE", "FR", "IN", "AU", "JP")


def _phones(shape: str) -> _Ranges:
    import phonenumbers

    def passes(check: Callable[[phonenumbers.PhoneNumber], bool], number: str, region: str) -> bool:
        try:
            return check(phonenumbers.parse(number.replace("¯", "-"), region))
        except phonenumbers.NumberParseException:
            return False

    def is_valid(number: str) -> bool:
        return passes(phonenumbers.is_valid_number, number, "GB")  # which dials 00 for abroad

    def is_possible(number: str) -> bool:
        return "+" in number and passes(phonenumbers.is_possible_number, number, "GB")

    def is_national(number: str) -> bool:
        return 10 <= len(_digits(number)) <= 12 and any(
            passes(phonenumbers.is_valid_number, number, region) for region in _REGIONS
        )

    def end_of(found: re.Match[str]) -> int | None:
        start = found.start()
        if found["international"]:
            return _longest(found, is_valid, is_possible)
        is_cued = _PHONE_CUE.search(shape, max(start - 40, 0), start)
        if found["american"]:  # with spaces alone it may be a row of figures
            is_sure = is_cued or not found[0].replace(" ", "").isdigit()
            return (
                found.end()
                if is_sure or passes(phonenumbers.is_valid_number, found[0], "US")
                else None
            )
        if is_cued:
            return _longest(found, lambda number: len(_digits(number)) >= 7)
        if found[0].lstrip("(")[0] != "0" or _GROUPS_OF_FOUR.match(shape, max(start - 5, 0)):
            return None
        return _longest(found, is_national)

    for start, end in _checked(_PHONE, shape, end_of):
        extension = _EXTENSION.match(shape, end)
        is_bracketed = shape[start] == "(" and shape.count("(", start, end) > shape.count(
            ")", start, end
        )
        yield start + is_bracketed, extension.end() if extension else end


class Finder(NamedTuple):
    hint: re.Pattern[str]  # found wherever the finder finds something
    find: Callable[[str], _Ranges]


_SEVEN_DIGITS = re.compile(r"[0-9](?:[-./¯()\s]{0,5}[0-9]){6}")
FINDERS = {
    "EMAIL": Finder(re.compile("@"), _emails),
    "URL": Finder(re.compile(r"[.:](?:(?<=[wW]{3}\.)|[a-z]{2}|//)"), _urls),
    "IBAN": Finder(re.compile(r"[0-9](?<=[A-Za-z]{2}.)[0-9]"), _ibans),
    "CARD": Finder(_SEVEN_DIGITS, _cards),
    "IP": Finder(re.compile(r"[.:](?:\d+\.\d|[0-9a-fA-F]{0,4}:)"), _ip_addresses),
    "PHONE": Finder(_SEVEN_DIGITS, _phones),
}
_OTHER_NAMES = {
    "EMAIL_ADDRESS": "EMAIL",
    "CARD_NUMBER": "CARD",
    "CREDIT_CARD": "CARD",
    "IP_ADDRESS": "IP",
    "PHONE_NUMBER": "PHONE",
}


def finders_named(names: list[str]) -> dict[str, Finder]:
    """By the label that each gives, which is the name that was asked for. The surest come first."""
    labels = {name.strip().upper(): None for name in names}
    for label in labels:
        if _OTHER_NAMES.get(label, label) not in FINDERS:
            raise ValueError(f"There is no finder called {label!r}. Use {', '.join(FINDERS)}.")
    return {
        label: finder
        for name, finder in FINDERS.items()
        for label in labels
        if _OTHER_NAMES.get(label, label) == name
    }
