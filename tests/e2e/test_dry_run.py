from tests.support.deployment import target


def test_a_dry_run_says_what_and_why_and_leaves_no_trace(deployment, pixiv, receiver):
    wanted = pixiv.add_illust(title="[red]夕焼け", bookmarks=50)
    pixiv.add_illust(bookmarks=1)
    deployment.configure(receiver.route(), targets=[target(minBookmarks=10)])

    shown = deployment.cli("run", "--dry-run")
    [previewed] = deployment.json("run", "--dry-run")["targets"]

    assert f"{wanted.id} [red]夕焼け" in shown.stdout
    assert "it has 1 bookmark (minBookmarks is" in shown.stdout
    assert [work["id"] for work in previewed["works"]] == [wanted.id]
    assert (deployment.records(), receiver.requests) == ([], [])
    assert not any("/img" in request.path for request in pixiv.requests)
