from pixrelay.hosting.data_dir import read_token, save_token


def test_a_saved_token_is_private_whatever_an_earlier_save_left(tmp_path):
    leftover = tmp_path / "pixiv-refresh-token.new"
    leftover.write_text("half")
    leftover.chmod(0o644)

    path = save_token(tmp_path, "token")

    assert (read_token(tmp_path), path.stat().st_mode & 0o777) == ("token", 0o600)
    assert list(tmp_path.iterdir()) == [path]
