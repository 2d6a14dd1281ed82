---
namespace: accel
name: nodes
version: 0.3.0
readme: README.md
authors:
  - The accel.nodes maintainers
description: Pin, verify and upgrade the host stack of Kubernetes accelerator nodes
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, kubernetes, gpu, rocm, nvidia, ascend, rdma]
dependencies: {}
build_ignore:
  - .*
  - Makefile
  - ansible.cfg
  - collections
  - inventories/lab
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
