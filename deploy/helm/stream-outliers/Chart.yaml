apiVersion: v2
name: stream-outliers
description: Quiet, explained anomaly alerts for Kafka streams
type: application
version: 0.2.0
appVersion: "0.2.0"
