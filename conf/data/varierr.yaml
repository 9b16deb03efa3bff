# VariErrNLI (Weber-Genzel et al., 2024) as split by LeWiDi 2025. No licence is stated.
defaults:
  - file
  - _self_

path:
  path: LeWiDi_3-2025/VariErrNLI/VariErrNLI_train.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_train.json
  sha256: 466a507dec72eb118d528e52aa5a905cb23a4e5acaf7af02062938ea958d1a0d
val_path:
  path: LeWiDi_3-2025/VariErrNLI/VariErrNLI_dev.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_dev.json
  sha256: 6d1b5ca80ee4eb79c608de828b386f524cacddc608d0396464c71d728b369efd
test_path:
  path: LeWiDi_3-2025/VariErrNLI/VariErrNLI_test.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/VariErrNLI/VariErrNLI_test.json
  sha256: 872fa56f32a999fd46954cae144528ea7445186cf35ca473fabf6d3eeb43340a
gold_explanations:
  path: varierr/varierr.json
  url: https://raw.githubusercontent.com/mainlp/VariErr-NLI/b2cbdd3bc3ca2a618fc16ac078f471623152c923/varierr.json
  sha256: c8f9a634a69d72a6c390047ac242562b80a8caac08db19714db3f98bd40e13ea
labels: [contradiction, entailment, neutral]
kind: multi
