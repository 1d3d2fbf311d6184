"""Tells links from paths, and takes their secrets out."""

import hashlib
import posixpath
import re
from dataclasses import dataclass
from urllib.parse import unquote, unquote_plus

from clipshard.storage.extensions import MEDIA_EXTENSIONS

LARGEST = "-largest"
"""Ends the version of a page whose largest picture is taken."""
_IDENTIFYING = re.compile(
    r"v|p|id|vid|aid|bvid|(video|clip|file|media|entry)[_-]?id|video|clip|file|file_?name|name|path"
    r"|story_fbid|generation|versionid",
    re.IGNORECASE,
)
"""The only query parameters that are kept. Signing schemes are too many to list."""
_PLAIN_VALUE = re.compile(r"[\w .,/()+-]{1,200}")
_TOKEN = re.compile(
    r"(^|[~&,_-])(\w*token|hmac|sig|signature|exp|expires|hdnt[sl]|auth|policy|secret|password)="
    r"|(?-i:eyJ)[\w-]{8,}\.[\w-]{8,}\.|^bot\d+:",
    re.IGNORECASE,
)
"""Akamai's and other CDNs' tokens, JSON web tokens and bot keys, which travel in the path."""
_PASSWORD = re.compile(r"(?<=[?&;])(pass|passwd|password|pwd?)=[^&#]*", re.IGNORECASE)
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")


@dataclass(frozen=True)
class _Parts:
    scheme: str
    login: str
    host: str
    path: str
    query: str
    fragment: str


def _parts(link: str) -> _Parts:
    """Split any text. urlsplit raises on some, and takes a password with a `/` in it for a path."""
    scheme, mark, rest = link.partition("://") if re.match(r"\s*[\w+.-]+://", link) else ("", "", link)
    end = len(re.split(r"[/?#]", rest, maxsplit=1)[0])
    host = rest[:end].rpartition("@")[2]
    odd_host = ":" in rest[:end] and not re.search(r"[.\[]|^localhost", host)
    if not _HOST.fullmatch(host) or (odd_host and re.search("[^/]@", rest[end:])):
        end = len(rest)
    login = rest[: rest.rfind("@", 0, end) + 1]
    rest, _, fragment = rest.removeprefix(login).partition("#")
    rest, _, query = rest.partition("?")
    host, slash, path = rest.partition("/")
    if not _HOST.fullmatch(host):
        host = host.partition(":")[0]
    return _Parts(scheme + mark, login.removesuffix("@"), host, slash + path, query, fragment)


def is_link(text: str) -> bool:
    return "://" in text and text[:8].lower().startswith(("http://", "https://"))


def host_name(link: str) -> str:
    """Return a link's server, with its port if the link gives one."""
    return _parts(link).host.lower()


def redact(link: str) -> str:
    """Return `link` as it may be stored and shown."""
    parts = _parts(link)
    # A signature may follow `&` where a `?` was meant, and a session id follows `;`.
    path = "/".join(
        "REDACTED" if _TOKEN.search(unquote(bare)) else bare
        for segment in parts.path.split("/")
        for bare in [re.sub(r"(;|(?<=\.\w{3})&|(?<=\.\w{4})&)[\w.-]+=.*", "", segment, flags=re.DOTALL)]
    )
    query = "&".join(filter(_identifies, re.split("[&;]", parts.query)))
    return parts.scheme + parts.host + path + (f"?{query}" if query else "")


def _identifies(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    value = unquote_plus(value)
    return bool(_IDENTIFYING.fullmatch(name) and _PLAIN_VALUE.fullmatch(value) and not _TOKEN.search(value))


def without_login(link: str) -> str:
    """Return `link` without its user name and password, and with all its other secrets."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", link)


def with_login_of(link: str, other: str) -> str:
    """Return `other` with the user name and password of `link`, if both are on the same server."""
    ours, theirs = _parts(link), _parts(other)
    same = (ours.scheme + ours.host).lower() == (theirs.scheme + theirs.host).lower()
    return other.replace("://", f"://{ours.login}@", 1) if same and ours.login and not theirs.login else other


def scrub(message: str, link: str) -> str:
    """Return another library's message about `link` without its secrets, or those of any link in it."""
    message = re.sub(r"[\w+.-]+://\S+", lambda match: redact(match[0]), message)
    message = re.sub(r"(?<!\S)(?![\w+.-]+://)(\S*?)\?\S*=\S*", r"\1", message)
    parts, shown = _parts(link), redact(link)
    pieces = [*parts.login.split(":", 1), *re.split("[/;]", parts.path)]
    pieces += [parameter.split("=", 1)[-1] for parameter in re.split("[?&#]", link)[1:]]
    secrets = {form for piece in pieces if piece not in shown for form in (piece, unquote(piece))}
    for secret in sorted(secrets, key=len, reverse=True):
        pattern = re.escape(secret) if len(secret) > 5 else rf"(?<![\w.]){re.escape(secret)}(?![\w.])"
        message = re.sub(pattern, "REDACTED", message)
    return message


def digest(*facts: object) -> str:
    """Return a short hash of texts, numbers and bytes."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def identity(link: str) -> str:
    """Return a hash to tell apart links that redact alike. It omits passwords, which can be guessed."""
    parts = _parts(link)
    query = _PASSWORD.sub("", f"?{parts.query}")
    return digest(parts.scheme, parts.login.partition(":")[0], parts.host, parts.path, query, parts.fragment)


def page_version(link: str) -> str:
    """Return a web page's version. It can't rest on the page's bytes, which differ at every visit."""
    return f"page-{identity(link)}"


def may_be_reduced(version: str) -> bool:
    """Tell whether a version is that of a page's video, of which a smaller picture may have been downloaded."""
    return version.startswith("page-") and not version.endswith(LARGEST)


def is_page_version(version: str | None, link: str) -> bool:
    """Tell whether a version is `page_version`, with or without an ending that names the picture."""
    return version is not None and version.startswith(page_version(link))


def video_suffix(link: str) -> str:
    """Return the ending of a link that names a video or sound file, such as `.mp4`, or nothing."""
    suffix = posixpath.splitext(_parts(redact(link)).path)[1].lower()
    return suffix if suffix in MEDIA_EXTENSIONS else ""
