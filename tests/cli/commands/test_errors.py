from pixrelay.simulator import Fault


def test_an_operator_lists_and_resolves_errors(deployment, pixiv, receiver):
    work = pixiv.add_illust(tags=["landscape"])
    pixiv.inject(Fault.status(403), path="/img-", count=None)
    deployment.configure(receiver.route())
    deployment.cli("run")
    [row] = deployment.json("errors", "--unresolved", "--bot-id", "daily", "--from", "2020-01-01")

    mistaken = deployment.cli("errors", "resolve", row["id"], 1)
    resolved = deployment.cli("errors", "resolve", row["id"])

    assert (row["error_type"], row["pixiv_id"]) == ("PIXIV_CDN_FORBIDDEN", work.id)
    assert (mistaken.returncode, mistaken.stdout) == (2, "")
    assert "there is no error 1" in mistaken.stderr
    assert (resolved.returncode, resolved.stdout) == (0, f"{row['id']} is resolved\n")
    assert "image host answered 403" in deployment.cli("errors", "--resolved").stdout


async def test_errors_lists_the_faults_that_record_no_error(world, cli, deployment):
    deployment.configure(world.receiver.route(), schedules=[])
    assert await cli.text("errors") == "No errors.\n"
    world.add()
    world.receiver.ready = False
    await world.start()
    await world.fire()
    await world.consumers.drain()

    text = await cli.text("errors")
    code, out, err = await cli.run("errors", "--json")

    assert text.startswith('Wrong at the moment:\n  route "bot" is paused')
    assert text.endswith("resumes by itself.\n")
    assert (code, out, err) == (0, "[]\n", text)
