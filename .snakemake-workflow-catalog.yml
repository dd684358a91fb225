usage:
  mandatory-flags:
    desc: None. The defaults run offline, on tables that install with the dependencies.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
