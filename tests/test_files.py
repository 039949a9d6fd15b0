import sys

import pytest

from kanphys.files import write_atomic


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has other permissions, and restricts links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    private, link = tmp_path / "law.json", tmp_path / "latest.json"
    private.touch(0o600)
    link.symlink_to(private)
    write_atomic(link, "new")
    assert (link.is_symlink(), private.read_text(), private.stat().st_mode & 0o777) == (True, "new", 0o600)
