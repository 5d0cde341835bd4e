import os

from tests.support.install_tools import use_installed_tools

use_installed_tools()
# A test's JVM never lives long enough to win back the time of the optimising compiler.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC")

pytest_plugins = ["tests.support.spark", "tests.support.kafka", "tests.support.gate"]
