"""How the services use Kafka as their store."""
