# Scrapes `opglass serve` on this host. For a fleet, list every host, or use service discovery.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: opglass
    static_configs:
      - targets: ["127.0.0.1:9464"]
