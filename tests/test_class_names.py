import re
from collections import Counter
from pathlib import Path

import anytime_mpe


def test_no_two_classes_share_a_name():
    """The service's schemas are left out: their names are published for clients."""
    paths = Path(anytime_mpe.__file__).parent.rglob("*.py")
    sources = (path.read_text("utf-8") for path in paths if not path.stem.endswith("schemas"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class (\w+)", text))

    assert not [name for name, count in names.items() if count > 1]
