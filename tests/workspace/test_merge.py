import pytest

from editgate.change import File, FileChange
from editgate.workspace.merge import Unmergeable, carried

CODE = "def due(n):\n    n = int(n)\n    n *= 120\n    return n\n"
TAXED = CODE.replace("120", "125")
SETTINGS = "[live]\nlevel = 1\nsize = 2\n"


def landed(old, new, now, on_disk=False):
    old, new, now = (File(text.encode()) for text in (old, new, now))
    file = carried(FileChange("f", old, new), new if on_disk else old, now)
    return file.before.text, file.after.text


@pytest.mark.parametrize(
    "by_hand",
    [
        lambda text: f"# Prices.\n\n{text}",
        lambda text: text.replace("int(n)", "round(n)"),
        lambda text: text.replace("due(n)", "due(n, at=None)"),
        lambda text: text + "\n\ndef other():\n    return 0\n",
    ],
)
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_hand_edit_is_on_both_sides(by_hand, on_disk):
    now = by_hand(TAXED if on_disk else CODE)
    assert landed(CODE, TAXED, now, on_disk) == (by_hand(CODE), by_hand(TAXED))


def test_what_is_on_disk_is_not_written_twice_even_if_it_was_moved():
    assert landed("a\nb\n", "a\nb\nc\n", "c\na\nb\n", on_disk=True)[1] == "c\na\nb\n"


def test_what_was_taken_out_again_is_written():
    assert landed(CODE, TAXED, f"#\n{CODE}", on_disk=True)[1] == f"#\n{TAXED}"


def test_what_was_made_by_hand_is_not_made_again():
    assert landed("a\nb\n", "a\nb\nc\n", "A\nb\nc\n")[1] == "A\nb\nc\n"


@pytest.mark.parametrize(
    ("old", "new", "now"),
    [
        (CODE, TAXED, CODE.replace("120", "130")),
        (CODE, TAXED, CODE.replace("120", "130") + CODE.replace("due", "copy")),
        (
            SETTINGS,
            SETTINGS.replace("2", "3"),
            "[live]\nsize = 9\n" + SETTINGS.replace("live", "x"),
        ),
        ("a\n", "a\nb\n", "a\nc\n"),
    ],
    ids=["the same line", "a copied function", "a copied section", "the same place"],
)
def test_doubt_is_a_refusal(old, new, now):
    with pytest.raises(Unmergeable):
        landed(old, new, now)
