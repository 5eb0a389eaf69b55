"""What five labelled scans of a new site gain, scored on that site's other scans.

python benchmarks/accuracy/fine_tuning.py SITE_FOLDER RUN OUT [OPTION...]     RUN must not have seen the site
"""

import json
import sys
from pathlib import Path

from dgseg.cli.main import main
from dgseg.data.split import find_cases
from dgseg.settings.overlays import load_task

site, run, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
items = [{"image": str(case.image), "label": str(case.label)} for case in find_cases(site, load_task("prostate"))]
out.mkdir(parents=True, exist_ok=True)
(out / "five.json").write_text(json.dumps({"training": items[:5], "test": items[5:]}))
main(["train", str(out / "five.json"), "-o", str(out / "run"), "--init", run, *sys.argv[4:]])
for model in (run, out / "run"):
    main(["evaluate", str(out / "five.json"), "--model", str(model)])
