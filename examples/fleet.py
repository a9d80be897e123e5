"""Two questions about a fleet: spark-submit fleet.py TRACES DATASET 2026-01-30 2026-01-31"""

import sys

import opglass.spark
from pyspark.sql import SparkSession

traces, dataset, before, after = sys.argv[1:]
spark = SparkSession.builder.appName("opglass").getOrCreate()

for file, cause in opglass.spark.convert(spark, traces, dataset).failed.items():
    print(f"Left out {file}: {cause}")
opglass.spark.costliest_kernels(spark, dataset).show()
opglass.spark.regressions(spark, dataset, before, after).show()
