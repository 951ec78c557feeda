"""Results to write out."""

import os
from dataclasses import replace

import pytest

from objrec_gpu.core.results import Correspondence, Evidence, Hit, Instance, Preview

ODD_NAMES = {
    "markup": "<b id=x>R&amp;D</b> \"a\" 'b' #1 100%",
    "template": "{{ 7 * 7 }}</title></svg>",
    "controls": "red\x1b[31m\a\x9b\x7f\ttab\r\nline\u2028",
    "reversed": "a\u202egpj.exe",
    "not UTF-8": os.fsdecode(b"caf\xe9"),
    "international": "thé, 茶 👩\u200d🔬",
}


@pytest.fixture(params=ODD_NAMES)
def odd_name(request):
    return ODD_NAMES[request.param]


@pytest.fixture
def hit():
    """hit(**fields) is a match, with evidence and a preview."""
    instance = Instance([(10.2, 20), (110, 22), (109.6, 220), (12, 218)], [(1, 2), (31, 2), (31, 42), (1, 42)])
    evidence = Evidence("1 of 2 pairs matched", [Correspondence((50, 60), (5, 6), [(255, 0, 0)], [(250, 1, 2)], 1)])
    plain = Hit("m/tea/front.jpg", "tea", 0.75, True, 0.99, [instance], evidence, Preview(b"stored", 40, 50))
    return lambda **fields: replace(plain, **fields)
