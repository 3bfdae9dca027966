"""python -m benchmarks [NAME...]"""

import os
import subprocess
import sys

from pixrelay.servers.binaries import find_nats

NAMES = ("deliveries", "uploads", "trigger", "many_schedules", "idle", "large_work")
NAMES += ("rebuild", "dashboard", "long_log", "import_history", "near_duplicates", "seal")
NAMES += ("ranking", "learnt_slot", "backtest", "chat_work", "pixiv_requests", "disk", "commands")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(
            f"no benchmark is called {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}"
        )
    subprocess.run([find_nats(os.environ).path, "--version"], check=False)
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
