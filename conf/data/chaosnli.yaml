# ChaosNLI (Nie et al., 2020), the MNLI part as split by MJD-Estimator. CC BY-NC 4.0.
defaults:
  - file
  - _self_

path:
  path: chaosnli/dev.json
  url: https://raw.githubusercontent.com/mainlp/MJD-Estimator/a939ed0892c7007d946ba286e691dc797e3a8fb0/MJD-fine-tuning/data/chaos_dev_test/dev.json
  sha256: 27f58ba66049e893313f27c2199164e49d4514fdc15c951e2f9bf900764b33fc
test_path:
  path: chaosnli/test.json
  url: https://raw.githubusercontent.com/mainlp/MJD-Estimator/a939ed0892c7007d946ba286e691dc797e3a8fb0/MJD-fine-tuning/data/chaos_dev_test/test.json
  sha256: 0b931367354a4c4de8a4144d772bc15006fdcc9abb4333d7d49e4f78f4cdf15f
