"""An edit keeps the file as its owner saved it, and git takes the patch."""

import ast
import subprocess

import pytest

import planned  # noqa: F401
from gapscope_planner import edits
from gapscope_planner.syntax import nodes_in, tree_of
from gapscope_planner.users_patches import patched
from gapscope_planner.variants import patch_of


def applied(folder, source, edit, name="my program.py"):
    path = folder / name
    path.write_bytes(source)
    patch = patch_of(edits.edited(edit(tree_of(str(path)))), folder)
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True)
    return path.read_bytes()


def fuse(tree):
    return [edits.set_keyword(nodes_in(tree, ast.Call)[-1], "fused", "True")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"f()", b"f(fused=True)"),
        (b"f(a, fused=flag)  # why\n", b"f(a, fused=True)  # why\n"),
        (b"f(\n  a,  # 1\n  b,  # 2\n)\n", b"f(\n  a,  # 1\n  b,  # 2\n  fused=True,\n)\n"),
        (b"f(\n  a,\n  b  # 2\n)\n", b"f(\n  a,\n  b,  # 2\n  fused=True\n)\n"),
        (b"x = 1\r\nf(a)\r\n", b"x = 1\r\nf(a, fused=True)\r\n"),
        (b"\xef\xbb\xbff('\xc3\xa9')\n", b"\xef\xbb\xbff('\xc3\xa9', fused=True)\n"),
        (b"# coding: latin-1\nf('\xe9')\n", b"# coding: latin-1\nf('\xe9', fused=True)\n"),
        (b"o = {'lr': 1}\nf(a, **o)\n", b"o = {'lr': 1}\nf(a, **o, fused=True)\n"),
    ],
)
def test_an_option_is_added_in_the_calls_own_layout(tmp_path, before, after):
    assert applied(tmp_path, before, fuse) == after


def test_options_from_elsewhere_may_hold_it_already(tmp_path):
    with pytest.raises(edits.Refusal, match="may hold fused"):
        applied(tmp_path, b"f(a, **config.options)\n", fuse)


def freeze(tree):
    return [edits.insert_before(nodes_in(tree, ast.Expr)[-1], "gc.freeze()", "gc")]


def test_a_statement_and_its_import_go_where_a_person_would_put_them(tmp_path):
    before = b'"""Doc."""\n\nimport torch\n\nif x:\n\ta = 1\n\n\t# Go.\n\ttrain()\n'
    assert applied(tmp_path, before, freeze) == (
        b'"""Doc."""\n\nimport gc\n\nimport torch\n\n'
        b"if x:\n\ta = 1\n\n\tgc.freeze()\n\t# Go.\n\ttrain()\n"
    )


@pytest.mark.parametrize("source", [b"import os\nif x: train()\n", b"import os\ngc = 1\ntrain()\n"])
def test_an_edit_that_cannot_be_made_cleanly_is_refused(tmp_path, source):
    with pytest.raises(edits.Refusal):
        applied(tmp_path, source, freeze)


def test_the_patch_applies_from_a_folder_inside_a_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "inner").mkdir()
    assert applied(tmp_path / "inner", b"f()\n", fuse) == b"f(fused=True)\n"


DIFF = b"--- a/p.py\n+++ b/p.py\n@@ -1,9 +1,9 @@\n a = 1\n-b = 2\n+b = 3\n c = 4\n"


@pytest.mark.parametrize("ends", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "diff",
    [
        DIFF,
        DIFF.replace(b"\n", b"\r\n"),
        DIFF.rstrip(),
        DIFF + b"\n  \n",
        DIFF.replace(b" a/", b" ").replace(b" b/", b" "),
    ],
)
def test_a_users_diff_applies_however_it_was_saved(tmp_path, diff, ends):
    (tmp_path / "p.py").write_bytes(b"a = 1\nb = 2\nc = 4\nd = 5\n".replace(b"\n", ends))
    (tmp_path / "fix").write_bytes(diff)
    expected = b"a = 1\nb = 3\nc = 4\nd = 5\n".replace(b"\n", ends)
    assert patched([tmp_path / "fix"], tmp_path) == {str(tmp_path / "p.py"): expected}
