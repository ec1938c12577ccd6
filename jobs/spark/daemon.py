"""Starts Spark's local workers on the installed pyspark, and not on the zipped copy that Spark puts first.

From the zip file, each worker compiles pyspark anew, and each task reads the archives' indexes again.
"""

import gc
import runpy
import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    sys.path_importer_cache.clear()
    gc.set_threshold(100_000, 20, 100)
    runpy.run_module("pyspark.daemon", run_name="__main__", alter_sys=True)
