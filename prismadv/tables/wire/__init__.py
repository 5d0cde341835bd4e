"""Avro, Protobuf and JSON Schema records, as a schema registry's serializers write them."""
