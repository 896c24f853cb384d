name: Something fails, or is slow
description: Report a bug, or how Convlet ran on your card
body:
  - type: textarea
    id: what
    attributes:
      label: What happened?
      description: Give the command or the Python calls, all that they printed, and what you expected.
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: The doctor's report
      description: >
        Run `convlet doctor --self-test --report report.md`, and paste the file here. It names your card, driver
        and libraries, and has each kernel's error and each rung's speed. It holds no user names or folders, and
        Convlet sends it nowhere.
    validations:
      required: true
