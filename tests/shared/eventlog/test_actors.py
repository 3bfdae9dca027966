import asyncio

from pixrelay_shared.eventlog.actors import Actor, acting, current_actor

MEI = Actor("mei", "command line")


async def test_a_task_acts_for_the_operator_only_while_the_action_lasts():
    is_over = asyncio.Event()

    async def look_twice():
        during = current_actor()
        await is_over.wait()
        return during, current_actor()

    with acting(MEI):
        task = asyncio.create_task(look_twice())
        await asyncio.sleep(0)
    is_over.set()

    assert await task == (MEI, None)
