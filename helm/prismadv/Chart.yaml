apiVersion: v2
name: prismadv
description: A task-aware data gate for Kafka
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [kafka, data-quality, validation]
