pytest_plugins = ["tests.support.spark", "tests.support.kafka", "tests.support.gate"]
