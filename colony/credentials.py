"""Recognises credentials by their names and shapes, in variables and in settings files."""

import re

KEY_SHAPES = {
    "a private key": (
        r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,40}-----(?:[^-]|-(?!-)){0,200}?[\w+/]{40}"
    ),
    "an AWS access key": r"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an Anthropic key": r"sk-ant-[\w-]{32,}",
    "an OpenAI key": r"sk-(?:proj|svcacct|admin)-[\w-]{32,}|sk-[A-Za-z0-9]{48}",
    "a Google API key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abprs]-\d+-[\w-]{16,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "an Anaconda token": r"(?<=/t/)[a-z]{2}-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
}
"""Regular expressions for well-known keys, by what to call each."""

_SECRET_WORD = (
    r"(?:key|token|secret|passw(?:or)?d|passphrase|credentials?|authorization|extraheader"
    r"|authident|(?<![a-z])(?:pass|pat|auth|creds)|_pwd)"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}(?:_?\d+)?$|secret_?key", re.IGNORECASE)
_PUBLIC_NAME = re.compile(r"public|publishable|signingkey", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@|https?://([\w.~%+-]{20,})@")
_SETTING = re.compile(
    rf"""(?P<name>(?<![\w.-])[\w.-]{{0,80}}?{_SECRET_WORD}["']?"""
    r"""(?:[ \t]*(?:=|:(?!/)|>)[ \t]*|[ \t]+(?=["'])))"""
    r"""(?:(?P<quote>["'])(?P<quoted>[^\n]*?)(?P=quote)|(?P<bare>[^\s<][^\r\n<]*))""",
    re.IGNORECASE,
)
# Bundler keeps a user and a password, or a token alone, under the name of the host.
_BUNDLER_LOGIN = re.compile(
    r'^(BUNDLE_[^\s:]*(?::[^\s:]+)*: )"?'
    r'([^\s":/]*:[^\s"/]+|(?:(?<=__COM: ")|(?<=__IO: "))[^\s"/]+)"?$',
    re.MULTILINE,
)


def is_secret_name(name: str) -> bool:
    """Returns whether a variable or a setting with this name holds a secret."""
    return bool(_SECRET_NAME.search(name)) and not _PUBLIC_NAME.search(name)


def well_known_keys(text: str) -> list[str]:
    """Returns whatever in the text has one of the `KEY_SHAPES`."""
    return [key for shape in KEY_SHAPES.values() for key in re.findall(shape, text)]


def keys_in(text: str) -> list[str]:
    """Returns the passwords in the text's URLs, and whatever has the shape of a well-known key."""
    return [*map("".join, _URL_PASSWORD.findall(text)), *well_known_keys(text)]


def credentials_in(settings: str) -> list[str]:
    """Returns the credentials in a settings file of any usual syntax, or in a list of options."""
    named = [
        (match["quoted"] or match["bare"] or "").strip()
        for match in _SETTING.finditer(settings)
        if not _PUBLIC_NAME.search(match["name"])
    ]
    logins = [login for _, login in _BUNDLER_LOGIN.findall(settings)]
    return [value for value in (*named, *logins, *keys_in(settings)) if _is_value(value)]


def credential_variables(settings: str) -> list[str]:
    """Returns the variables from which a settings file takes a credential."""
    values = (match["quoted"] or match["bare"] or "" for match in _SETTING.finditer(settings))
    passwords = map("".join, _URL_PASSWORD.findall(settings))
    return re.findall(r"\$\{?(?:env\.)?([A-Z_][A-Z0-9_]*)", "\n".join([*values, *passwords]))


def without_credentials(settings: str) -> str:
    """Returns the settings with each credential left empty, so that they still parse."""
    settings = _URL_PASSWORD.sub(lambda url: url[0][: url[0].index("//") + 2], settings)
    settings = _BUNDLER_LOGIN.sub(r'\1""', settings)

    def emptied(match: re.Match[str]) -> str:
        if not credentials_in(match[0]):
            return match[0]
        # A bare value runs to the end of the line, and so past the end of a string that it is in.
        closes_string = re.sub(r"\\.", "", match["bare"] or "").count('"') % 2
        return match["name"] + ('"' if closes_string else 2 * (match["quote"] or ""))

    settings = _SETTING.sub(emptied, settings)
    for key in keys_in(settings):
        settings = settings.replace(key, "")
    return settings


def _is_value(text: str) -> bool:
    """Returns whether the text could be a credential: not a switch, small number or variable."""
    return not re.fullmatch(r"(?i)true|false|yes|no|on|off|\d{,4}|\$\{?[\w.:?-]+\}?", text)
