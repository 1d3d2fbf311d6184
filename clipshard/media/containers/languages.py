"""One spelling for each language. Containers and people write German as `de`, `deu` or `ger`."""

_SPELLINGS = (
    "sqi alb sq, hye arm hy, eus baq eu, mya bur my, zho chi zh, ces cze cs, nld dut nl, fra fre fr, kat geo ka, "
    "deu ger de, ell gre el, isl ice is, mkd mac mk, mri mao mi, msa may ms, fas per fa, ron rum ro, slk slo sk, "
    "bod tib bo, cym wel cy, afr af, amh am, ara ar, ben bn, bul bg, cat ca, dan da, eng en, est et, fin fi, gle ga, "
    "guj gu, heb he, hin hi, hrv hr, hun hu, ind id, ita it, jpn ja, kan kn, kor ko, lav lv, lit lt, mal ml, mar mr, "
    "nor no, pan pa, pol pl, por pt, rus ru, slv sl, spa es, srp sr, swa sw, swe sv, tam ta, tel te, tgl tl, tha th, "
    "tur tr, ukr uk, urd ur, vie vi"
)
_USUAL = {code: codes.split()[0] for codes in _SPELLINGS.split(", ") for code in codes.split()}


def language_code(tag: str) -> str:
    """Return the three-letter ISO 639 code for a tag such as `de`, `ger` or `de-AT`. An unknown code stays as it is."""
    code = tag.strip().lower().partition("-")[0]
    return _USUAL.get(code, code)
