import json

from benchmarks.publishing import PAGES, RESULTS, ROOT, chart, tables

record = json.loads(RESULTS.read_text())
for page in PAGES:
    page.write_text(tables.filled(page.read_text(), record))
chart.draw(record, ROOT / "docs" / "performance.png")
