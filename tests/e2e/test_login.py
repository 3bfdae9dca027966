import re
import subprocess

from tests.support.waiting import LIMIT_S, wait_until


def log_in(deployment, pixiv, *flags, paste=None):
    login = deployment.spawn("login", *flags, stdin=subprocess.PIPE)
    url = wait_until(lambda: re.search(r"https://\S+code_challenge\S+", login.output))[0]
    login.process.communicate(f"{paste or pixiv.log_in(url)}\n".encode(), timeout=LIMIT_S)
    return login


def test_the_token_is_printed_once_and_not_kept(deployment, pixiv):
    login = log_in(deployment, pixiv)

    assert (login.wait(), login.output.count(pixiv.refresh_token)) == (0, 1)
    assert not deployment.data_dir.exists()


def test_a_saved_token_is_private_and_is_used_by_a_run(deployment, pixiv, receiver):
    del deployment.env["PIXIV_REFRESH_TOKEN"]
    deployment.configure(receiver.route())
    pixiv.add_illust()
    assert deployment.cli("config", "check").returncode == 2

    log_in(deployment, pixiv, "--save")

    assert (deployment.data_dir / "pixiv-refresh-token").stat().st_mode & 0o777 == 0o600
    assert deployment.cli("config", "check").returncode == 0
    assert deployment.json("run")["status"] == "success"


def test_a_stale_code_is_explained(deployment, pixiv):
    login = log_in(deployment, pixiv, "--save", paste="pixiv://account/login?code=stale")

    assert login.wait() == 1
    assert "Log in again" in login.output
    assert "Traceback" not in login.output
