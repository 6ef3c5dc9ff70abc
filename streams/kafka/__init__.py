"""The log on Apache Kafka, and the Faust app."""
