"""A service stops in good order, whatever it is waiting for."""

import socket

import httpx

from tests.support.relay import Relay


def test_stopping_while_postgres_is_silent_logs_no_error(deployment, pixiv, receiver):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    with Relay(deployment.database_url) as postgres:
        env = {"PIXRELAY_DATABASE_URL": postgres.url, "PIXRELAY_ADMIN_TOKEN": "admin"}
        up = deployment.start("up", env=env)
        assert httpx.get(f"{up.url}/dashboard", auth=("", "admin"), trust_env=False).is_success
        postgres.silence(new_too=True)
        with socket.create_connection(("127.0.0.1", up.port)) as waiting:
            request = "GET /dashboard HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer admin\r\n\r\n"
            waiting.sendall(request.encode())
            deployment.trigger()

            assert up.stop() == 0

    assert "CancelledError" not in up.output
    assert "Traceback" not in up.output
    assert "stopped; unfinished work resumes" in up.output
