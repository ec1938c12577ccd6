"""Takes the place of `churn` as the scheduler's child, and ends as the project's script.json says.

Real jobs under the scheduler are in tests/faults. This one starts at once, and can fail in any order.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

folder, arguments = Path(sys.argv[1]), " ".join(sys.argv[2:])
script = json.loads((folder / "script.json").read_text())
(folder / "script.json").write_text(json.dumps(script[1:] or script))
if script[0] == "hang":
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    (folder / "helper.pid").write_text(str(helper.pid))
with (folder / "calls").open("a") as calls:
    print(arguments, file=calls)
if script[0] == "hang":
    time.sleep(600)
if script[0] == "killed":
    os.kill(os.getpid(), 9)
if script[0]:
    Path(os.environ["CHURN_HELD_ALERT"]).write_text(f"The cause of status {script[0]}.")
sys.exit(0 if script[0] == "0, with a flaw" else script[0])
