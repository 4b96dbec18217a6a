"""What counts as a secret, and hiding it in values, commands and text. Standard library only.

Whatever is hidden in a value is remembered, so that it is found again in a message or a log.
"""

import functools
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"
SHORTEST = 3  # a shorter secret cannot be told from the words of a text
LONG = 8  # from here on, a secret does not turn up in a text by chance

Cover = Callable[[str], str]  # gives what stands in for a secret

_COVERED = re.compile(r"\*\*\*(?:[0-9a-f]{8})?")
_REFERENCE = re.compile(r"\$\{[\w.:]+\}")  # unresolved, so it only names its value
_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|credential|authorization|webhook"
    r"|(api|access|account|private|licen[cs]e|client|auth|app|sign(ing)?|ssh|wandb)_?key"
    r"|token(_\d+)?$|(^|_)(pass|pw|auth|pat|cookie|bearer|sig|signature)$|._pwd$"
)
_NAMES_A_FILE = re.compile(r"_(file|path|dir|sock)$")
_TUNING = re.compile(
    r"_?(OMP|GOMP|KMP|MKL|OPENBLAS|GOTO|BLIS|VECLIB|NUMBA|NUMEXPR|NPY|TBB|DNNL|ONEDNN|ATEN"
    r"|MALLOC|MIMALLOC|TCMALLOC|GLIBC|THP|LD|DYLD|LC|CUDA|CUBLAS|CUDNN|NVIDIA|NCCL|GLOO|UCX"
    r"|HIP|HSA|ROCR|TRITON|PYTORCH|PYG|XLA|JAX|TF)_|(TORCH|DGL|PYTHON)|(PATH|LANG|CC|CXX|CFLAGS)$"
)
_PLAIN = re.compile(  # a few characters, numbers, words or a path
    r".{0,6}|-?\d{1,13}([.,;: e-]+\d{1,13})*|[a-z]{1,12}([_-][a-z]{1,12})?|(~|\.{0,2})/[^\s+=]*"
)
_URL = re.compile(r"(?<![\w+.-])(?!sqlite:|file:)[\w+.-]+://[^\s\"<>]+")
# People leave "@" and "/" in passwords unescaped. A path may hold "@" too, but follows no password.
_USER = re.compile(r"(?<=://)(?:[^/:]*:(?!\d+/).*|[^/]+)(?=@)")
_QUERY_VALUE = re.compile(r"([?&;#][\w.-]+=)([^&;#']*[^&;#'.,:)])")
_BARE_USER = re.compile(r"(?<![\w/:.*-])[\w.-]+:[^\s:@/'\"]+(?=@[\w-]+[.:/])")  # as for a proxy
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)(?:=|['"]?: ?(?=['"])|:(?=[^\s,{}]{1,99}[,}]))"""
    r"""(?=(?P<quote>['"])(?P<quoted>.+?)(?P=quote)|(?P<bare>[^\s'"&;,{}]{0,4000}[^\s'"&;,{}:)]))"""
)
_OPTION = re.compile(r"(?<!\S)(?P<name>--[\w-]+) +(?P<bare>[^\s'\"-][^\s'\"]*)")
_TOKEN = re.compile(
    r"(?<=\bBearer )[\w.~+/=-]{8,}|(?<=Authorization: Basic )\S+"
    r"|\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|sk-[\w-]{20,}|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+)"
)

_remembered: set[str] = set()


def stars(_: str) -> str:
    return HIDDEN


@functools.lru_cache(4096)
def _is_secret_name(name: str) -> bool:
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()
    is_key = name.isupper() and words.endswith("key")  # in lower case it may be a table's
    return (is_key or bool(_SECRET_NAME.search(words))) and not _NAMES_A_FILE.search(words)


def is_secret(name: str, value: Any) -> bool:
    """By its name. A flag or a small number, as in `pad_token=0`, is none."""
    if not _is_secret_name(name):
        return False
    text = str(value)
    if re.search("passw", name, re.I) and text.isdecimal():
        return True
    return not re.fullmatch(r"|true|false|none|null|-?\d{1,3}", text, re.I)


def may_be_secret(variable: str, value: Any) -> bool:
    """An environment variable may have any name, so one that is not known has to look harmless."""
    text = str(value)
    harmless = _TUNING.match(variable) or _PLAIN.fullmatch(text) or _REFERENCE.match(text)
    # Of a URL whose credentials can be told, the rest stays readable.
    in_parts = _URL.fullmatch(text) and (_USER.search(text) or _QUERY_VALUE.search(text))
    return is_secret(variable, value) or not (harmless or in_parts)


def remember(secret: str, cover: Cover = stars) -> str:
    """Gives what stands in for it."""
    if _COVERED.fullmatch(secret) or _REFERENCE.fullmatch(secret):
        return secret
    in_url = quote(secret, safe="", errors="replace")
    _remembered.update((secret, unquote(secret), in_url, repr(secret)[1:-1]))
    return cover(secret)


def remember_hidden(whole: Any, shown: Any) -> None:
    """Remember whatever `shown` covers of `whole`."""
    hide("", whole)
    pattern = "(.+)".join(map(re.escape, _COVERED.split(str(shown))))
    if found := re.fullmatch(pattern, str(whole), re.DOTALL):
        for secret in found.groups():
            remember(secret.strip("'"))


def hide(key: str, value: Any, cover: Cover = stars, secrets: Collection[str] = ()) -> Any:
    """A config, or the value of one key. `secrets` are hidden wherever they stand in it."""
    section, _, name = key.rpartition(".")
    if isinstance(value, dict):
        whole = _is_secret_name(name)  # as in credentials={user: …, code: …}
        return {
            k: hide(key if whole else f"{key}.{k}", v, cover, secrets) for k, v in value.items()
        }
    if isinstance(value, list):
        return [hide(key, item, cover, secrets) for item in value]
    if (may_be_secret if section.endswith(("_env", ".env")) else is_secret)(name, value):
        _hide_parts(str(value), remember)
        return remember(str(value), cover)
    if not isinstance(value, str):
        return value
    value = _hide_parts(value, functools.partial(remember, cover=cover))
    return _replace(value, secrets, cover)


def hide_command(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError:
        return scrub(command)
    shown = list(map(hide_override, words))
    known = _known()
    shown = [_replace(word, known, stars) for word in shown]
    return command if shown == words else shlex.join(shown)


def hide_override(word: str) -> str:
    """`key=value` as it was typed, which may be a list of values."""
    key, equals, typed = word.partition("=")
    name, values = key.lstrip("+~"), unquoted(typed)
    if not equals:
        return hide("", word)
    if default := re.search(r"\$\{oc\.env:(\w+), *([^{}]+)\}", values):
        values = values.replace(default[2], hide(default[1], default[2]))
    items = re.findall(r"""'[^']*'|"[^"]*"|[^,]+""", re.sub(r"^[a-z]+\((.*)\)$", r"\1", values))
    listed = [hide(name, unquoted(item)) for item in items]
    shown = HIDDEN if HIDDEN in listed else _hide_parts(values, remember)
    return word if shown == unquoted(typed) else f"{key}={shown}"


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _known() -> set[str]:
    inherited = (os.environ[name] for name in os.environ if _is_secret_name(name))
    known = {secret for secret in _remembered if len(secret) >= SHORTEST}
    return known.union(value for value in inherited if len(value) >= LONG)


def scrub(text: str, cover: Cover = stars) -> str:
    """A message or a log, without what was hidden elsewhere or is a secret of the environment."""
    known = _known()

    def once(secret: str) -> str:
        return secret if _COVERED.fullmatch(secret) or secret.startswith("$") else cover(secret)

    # A password with a space in it is known only whole, and one in a URL is covered with its user.
    spaced = {secret for secret in known if len(secret.split()) > 1}
    return _replace(_hide_parts(_replace(text, spaced, cover), once), known, cover)


def _replace(text: str, secrets: Collection[str], cover: Cover) -> str:
    for secret in sorted((s for s in secrets if s and s in text), key=len, reverse=True):
        pattern = re.escape(secret)
        if len(secret) < LONG:
            pattern = rf"(?<![^\W_])(?<!\*){pattern}(?![^\W_])"
        text = re.sub(pattern, lambda found: cover(found[0]), text)
    return text


def _hide_parts(text: str, cover: Cover) -> str:
    """Those that are secrets by their form."""
    if "://" in text:
        text = _URL.sub(lambda found: _hide_in_url(found[0], cover), text)
    if "@" in text:
        text = _BARE_USER.sub(lambda found: _hide_user(found[0], cover), text)
    for pattern in _ASSIGNMENT, _OPTION:
        for start, end in reversed(list(_assigned_secrets(pattern, text))):
            text = text[:start] + cover(text[start:end]) + text[end:]
    return _TOKEN.sub(lambda found: cover(found[0]), text)


def _assigned_secrets(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for found in pattern.finditer(text):
        part = "bare" if found["bare"] else "quoted"
        name, value = found["name"].rpartition(".")[2], found[part]
        is_open = not value.startswith(("$", HIDDEN))
        if found.start() >= end and is_open and is_secret(name, value):
            end = found.end(part)
            yield found.span(part)


def _hide_in_url(url: str, cover: Cover) -> str:
    """The user part and all values of the query, any of which may be a token."""

    def in_query(found: re.Match[str]) -> str:
        harmless = len(found[2]) < LONG and not is_secret(found[1][1:-1], found[2])
        was_known = found[2] in _remembered
        shown = cover(found[2])
        if harmless and not was_known:  # such as the `true` of raw=true, which any log may hold
            _remembered.discard(found[2])
        return found[1] + shown

    url = _USER.sub(lambda found: _hide_user(found[0], cover), url, count=1)
    return _QUERY_VALUE.sub(in_query, url)


def _hide_user(user: str, cover: Cover) -> str:
    if password := user.partition(":")[2]:
        cover(password)  # for `remember`: a library may quote it alone
    return cover(user)
