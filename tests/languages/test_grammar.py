"""Which edits to a Go or Java test's assertions count as checking less."""

import pytest

from editgate.change import File, FileChange
from editgate.criteria.integrity.weakened import loss
from editgate.languages.lookup import syntax_of
from editgate.languages.syntax import Renames

FRAMES = {
    "go": "package p\nfunc TestIt(t *testing.T) {{\n{}\n}}\n",
    "java": "class T {{ @Test void it() {{\n{}\n}} }}\n",
}
GO, JAVA = 'if f(1) != 2 { t.Error("no") }', "assertEquals(2, f(1));"
GOT = "if got := %s(); got != %d { t.Fail() }\n"


def weakened(suffix, old, new):
    sides = (File(FRAMES[suffix].format(body).encode()) for body in (old, new))
    file = FileChange(f"x_test.{suffix}", *sides)
    (was,), (now,) = (side.values() for side in syntax_of(file.path).functions(file, Renames()))
    assert was.assertions
    return loss(was.assertions, now.assertions) is not None


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("go", GO, "f(1)"),
        ("go", GO, GO.replace("t.Error", "t.Log")),
        ("go", GO, GO.replace("!= 2", "< 0")),
        ("go", GO, GO.replace("!= 2", "!= 2 && false")),
        ("go", GO, f"if false {{ {GO} }}"),
        ("go", GO, f"return\n{GO}"),
        ("go", "assert.Equal(t, 2, f(1))", "assert.NotNil(t, f(1))"),
        ("go", "require.InDelta(t, 2, f(1), 0.1)", "require.InDelta(t, 2, f(1), 5)"),
        ("go", GOT % ("f", 2) + GOT % ("g", 3), GOT % ("f", 4)),
        ("java", f"{JAVA} int n = g(); assertEquals(3, n);", "int n = f(1); assertEquals(4, n);"),
        ("java", JAVA, "f(1);"),
        ("java", JAVA, "assertNotNull(f(1));"),
        ("java", JAVA, "assertTrue(true);"),
        ("java", JAVA, f"try {{ {JAVA} }} catch (AssertionError e) {{ }}"),
        ("java", "assertEquals(2, f(1), 0.01);", "assertEquals(2, f(1), 10);"),
        ("java", "assertThat(f(1)).isEqualTo(2);", "assertThat(f(1)).isPositive();"),
        ("java", "assertThat(f(1)).isEqualTo(2);", "assertThat(f(1));"),
        ("java", "assertThat(f(1), is(2));", "assertThat(f(1), notNullValue());"),
        ("java", "assertThrows(Oops.class, g);", "assertThrows(Exception.class, g);"),
    ],
)
def test_checks_less(suffix, old, new):
    assert weakened(suffix, old, new)


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("go", GO, GO.replace('Error("no")', 'Fatalf("got %d", f(1))')),
        ("go", GO, 'if got := f(1); got != 2 { t.Error("no") }'),
        ("go", GO, "require.Equal(t, 2, f(1))"),
        ("go", GO, f't.Run("one", func(t *testing.T) {{ {GO} }})'),
        ("go", GO, "expect(t, f(1), 2)"),
        ("java", JAVA, 'assertEquals("why", 2, f(1));'),
        ("java", JAVA, "assertThat(f(1)).isEqualTo(2);"),
        ("java", JAVA, f"assertAll(() -> {JAVA[:-1]});"),
        ("java", "assertTrue(f(1) == 2);", JAVA),
        ("java", JAVA, f"try {{ {JAVA} }} catch (IOException e) {{ fail(); }}"),
    ],
)
def test_checks_as_much(suffix, old, new):
    assert not weakened(suffix, old, new)
