from pathlib import Path

from scripts.index_rules import index_text
from tfshape.rules.registry import INDEX_FILE


def test_the_index_is_current():
    assert Path(INDEX_FILE).read_text(encoding="utf-8") == index_text(), "run python scripts/index_rules.py"
