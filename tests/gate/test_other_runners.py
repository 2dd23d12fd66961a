"""Renames pass, and changed expectations and uncollected tests are held, with real runners."""

import shutil

import pytest

from tests.support.gates import Rig
from tests.support.repos import make_repo

pytestmark = pytest.mark.slow


NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "calc.test.js": """const { describe, it } = require('node:test');
const assert = require('node:assert');
const { add } = require('./calc');
describe('calc', () => {
  it('adds', () => { assert.equal(add(2, 3), 5); });
  for (const n of [0, 1]) it(`keeps ${n}`, () => { assert.ok(add(n, 0) >= n); });
});
""",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """pub fn add(a: i32, b: i32) -> i32 { a + b }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), 5); }
}
""",
}
UNCOLLECTED = {
    "node": ("more.spec.js", "require('node:test')('more', () => {});\n"),
    "cargo": ("src/more.rs", "#[test]\nfn more() { assert_eq!(crate::add(1, 1), 2); }\n"),
}


def replaced(files, words):
    for old, new in words.items():
        files = {path: text.replace(old, new) for path, text in files.items()}
    return files


@pytest.mark.parametrize(
    ("tool", "files"), [("node", NODE), ("cargo", CARGO)], ids=["node", "cargo"]
)
def test_a_rename_lands_and_a_changed_expectation_is_held(tmp_path, tool, files):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    rig = Rig(make_repo(tmp_path / "project", files), {"workspace": {"setup": ""}})
    rig.gate.start()
    held = rig.submit(replaced(files, {"a + b": "a + b + 1", "5)": "6)"}))
    assert [(h.kind, h.subject[-4:]) for h in held.holds] == [("expectation-changed", "adds")]
    path, text = UNCOLLECTED[tool]
    held = rig.submit({path: text})
    assert [(h.kind, h.subject) for h in held.holds] == [("test-uncollected", path)]
    renamed = rig.submit(replaced(files, {"adds": "sums", "keeps": "leaves", "a + b": "b + a"}))
    assert (renamed.result, renamed.commit) == ("landed", rig.tip), renamed.holds
