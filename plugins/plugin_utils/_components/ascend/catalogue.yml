---
# Huawei Ascend and CANN. docs/ascend.md describes the tables. Quote every version.
# A date is the day on which the source was read. No file was downloaded to confirm its sha256.

sources:
  deployer:
    source: ascend-deployer 26.0.0, downloader/software/*.json and version_match.json
    date: 2026-12-25
  systems:
    source: ascend-deployer 26.0.0, module_utils/compatibility_config.py
    date: 2026-12-25
  docs:
    source: Ascend/docs _static/package_info.js, for the 910B
    date: 2026-12-25
  both:
    source: ascend-deployer 26.0.0, downloader/software, for the first driver; Ascend/docs _static/package_info.js
    date: 2026-12-25
  models:
    source: >-
      ascend-deployer 26.0.0, module_utils/common_info.py; for the resource, Ascend/mind-cluster@22bb3d9,
      component/ascend-device-plugin and the manual's installation pages
    date: 2026-12-25
  npu:
    source: >-
      ascend-deployer 26.0.0, module_utils/common_info.py; for the resource, Ascend/mind-cluster v26.0.0,
      component/ascend-device-plugin/pkg/device/ascend910.go
    date: 2026-12-29

# The newest comes last, since a chip that has no row is taken to have its resource.
# PCI does not tell the few cards that have a baseboard's chips from its modules.
models:
  - {name: "310", pci_ids: ["19e5:d100"], ports: false, unconfirmed: true, source: models}
  - {name: 310P, pci_ids: ["19e5:d500"], resource: huawei.com/Ascend310P, ports: false, source: models}
  - {name: "910", pci_ids: ["19e5:d801"], resource: huawei.com/Ascend910, baseboard: true, source: models}
  - {name: 910B, pci_ids: ["19e5:d802"], resource: huawei.com/Ascend910, baseboard: true, source: models}
  - {name: 910C, pci_ids: ["19e5:d803"], resource: huawei.com/Ascend910, baseboard: true, source: models,
     hdk: Atlas-A3-hdk-npu, ops: Ascend-cann-A3-ops, kernels: Atlas-A3-cann-kernels}
  - {name: Atlas350, pci_ids: ["19e5:d806"], resource: huawei.com/npu, unconfirmed: true, source: npu}

# Known pairs, not the only valid ones: Huawei's full matrix is unconfirmed.
releases:
  - {version: "8.0.RC1", drivers: ["24.1.rc1"], source: docs}
  - {version: "8.0.RC2", drivers: ["24.1.rc1"], source: docs}
  - {version: "8.0.RC3", drivers: ["24.1.rc2"], source: docs}
  - {version: "8.0.0", drivers: ["24.1.rc2"], source: docs}
  - {version: "8.1.RC1", drivers: ["25.0.rc1.1", "24.1.rc2"], toolbox: "7.0.RC1", runtime: "7.0.RC1", source: both}
  - {version: "8.2.RC1", drivers: ["25.2.0", "25.0.rc1.1"], toolbox: "7.1.RC1", runtime: "7.1.RC1", source: both}
  - {version: "8.3.RC1", drivers: ["25.3.rc1"], toolbox: "7.2.RC1", runtime: "7.2.RC1", source: deployer}
  - {version: "8.5.0", drivers: ["25.5.0"], toolbox: "7.3.0", runtime: "7.3.0", source: deployer}
  - {version: "9.0.0", drivers: ["26.0.rc1"], toolbox: "26.0.1", runtime: "26.0.0", source: deployer}

# The later drivers' firmware is unconfirmed, and is taken from their bundles.
firmware:
  - {driver: "24.1.rc1", version: "7.1.0.6.220", source: docs}
  - {driver: "24.1.rc2", version: "7.3.0.1.231", source: docs}
  - {driver: "24.1.0", version: "7.5.0.2.220", source: systems}
  - {driver: "25.0.rc1.1", version: "7.7.0.1.231", source: docs}

# os-release does not give the service pack, so a row covers all that Huawei lists under one VERSION_ID.
platforms:
  - {os: ubuntu 20.04, chips: [310P, "910"], architectures: [aarch64, x86_64], source: systems}
  - {os: ubuntu 22.04, chips: [310P, 910B], architectures: [aarch64, x86_64], source: systems}
  - {os: ubuntu 22.04, chips: [910C], architectures: [aarch64], source: systems}
  - {os: ubuntu 24.04, chips: [910B], architectures: [aarch64], source: systems}
  - {os: openeuler 20.03, chips: [310P, "910"], architectures: [aarch64, x86_64], source: systems}
  - {os: openeuler 22.03, chips: [310P, "910", 910B], architectures: [aarch64, x86_64], source: systems}
  - {os: openeuler 22.03, chips: [910C], architectures: [aarch64], source: systems}
  - {os: openeuler 24.03, chips: [310P, 910B, 910C], architectures: [aarch64], source: systems}
  - {os: kylin v10, chips: [310P, "910"], architectures: [aarch64, x86_64], source: systems}
  - {os: kylin v10, chips: [910B, 910C], architectures: [aarch64], source: systems}
  - {os: kylin v11, chips: [310P, 910B, 910C], architectures: [aarch64], source: systems}

files:
  - {name: Ascend-hdk-310p-npu_25.0.rc1.1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "9312b8f2c434b71902af98a3e2e02e2aa5e429c7d5f49c53566050ca5f8139cb", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.0.rc1.1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "1425e408f4457c4ca042a350b93a0208df79df59db38b2c17297192b48635d19", source: deployer}
  - {name: Ascend-hdk-910-npu_25.0.rc1.1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "a445b813de92bc9865de28b9ec63bcb13bae802a6942f39829d2ab0c587c4542", source: deployer}
  - {name: Ascend-hdk-910-npu_25.0.rc1.1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "b995189fd7808e6767f8b6823f4c181c9f3f5cd6b265b06621ae5e82c4ad404b", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.0.rc1.1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "755b1d63381807f5c9a7a4916640aa6d828a3e7355e9afba0a23ded5df9c23a5", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.0.rc1.1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.0.RC1.1,
     sha256: "24360cf3d4823b6b1900a86eb61efdcee31f99e651d4b25162b641db1a1804d2", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.2.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "356aed30b6bc5283c68b1abbd3a45c2d486062279d1d5c69ecff441c653cb278", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.2.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "90153f5365ece4b7af052f225b48c0809587ff3abd07e2a11a8f869d76421827", source: deployer}
  - {name: Ascend-hdk-910-npu_25.2.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "ed1d2842c1de3629675179270c71dad37c4951de7f8b58c1f6c1a8724b51ba50", source: deployer}
  - {name: Ascend-hdk-910-npu_25.2.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "70a6d61348738e5eebf86ff6654fe6b2414cb18c844cab43e780531d238dad97", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.2.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "9629384df11289ea322eb4aa83cd52f65cc08945399a86af909c380e985be459", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.2.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.2.0,
     sha256: "56f3fd37f7cc9a5ddb2a0205f0cd6a3145253d98186e50096408190ca16568fc", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.3.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "d93e147fc4bbde985e42d55edac7dfaa9050b0c67d249406763f1a1165a88cdd", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.3.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "013b6144a08ce01d4f471ba3c7dcfef305c7b3b890da0a1c4f3650f34ba9d98b", source: deployer}
  - {name: Ascend-hdk-910-npu_25.3.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "b5c04509f83ff246292e63debbdbe59008acc38b323dcf6476ce9f5dddf84366", source: deployer}
  - {name: Ascend-hdk-910-npu_25.3.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "6e1f0522ba0aae90796d492d6aeeddf63a3515588036933e1b0006e6a325d925", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.3.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "8bd5eba24ab456b5ddba1593e3161bc3981863b30ad2bdf73c8ad88e121c10c7", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.3.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.3.RC1,
     sha256: "6428514cc4d900557a7e468687aa9740d4fc3bf52681e840743e2c526cceea3d", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.5.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "1eb4105015df6fc3ae15159a7780992841e80ebf715efe48fd3769ce6bc658a6", source: deployer}
  - {name: Ascend-hdk-310p-npu_25.5.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "f1e106203c72beaa9e35af4ac27f416b86b3edc1f4e56906773964cc141d9976", source: deployer}
  - {name: Ascend-hdk-910-npu_25.5.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "ab44b0d7cbf65dbf05eb4367092784c3722436b24f75523b5ef9d1a4dcb93d4f", source: deployer}
  - {name: Ascend-hdk-910-npu_25.5.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "96c804a42892c90436532f1d65bb5ca1afaeafd20256044fcc60374edeca7475", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.5.0_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "fccdeb94591fd0e241ccbc679a3b6a84b386228c6f31a87b264d63dba6becb9d", source: deployer}
  - {name: Ascend-hdk-910b-npu_25.5.0_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 25.5.0,
     sha256: "5b95f52ff65772da7b5334f014329571f0bf7582a06ac995cb5d8c6bc54111a1", source: deployer}
  - {name: Ascend-hdk-310p-npu_26.0.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "1dc3252150c9b9469b312fec871277b4b022f3b526f9ecc9d127d7574675e0c2", source: deployer}
  - {name: Ascend-hdk-310p-npu_26.0.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "797a86fed3797d347284c2638be0ee07568eb7d5b7f425e0363eafedd75a65bc", source: deployer}
  - {name: Ascend-hdk-910-npu_26.0.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "1131853e76b24e560dd14aaeb6521257b9faf9c4d0c31f6bccdad342094a5266", source: deployer}
  - {name: Ascend-hdk-910-npu_26.0.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "409e55a9f653b47cc3386408b403849ca1bfb637a31e2656b722505bc789d58b", source: deployer}
  - {name: Ascend-hdk-910b-npu_26.0.rc1_linux-aarch64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "c09dbd1b80f3655dbc26c1a3efb8d2742db1c6e03ca064f9248e9a998b25715f", source: deployer}
  - {name: Ascend-hdk-910b-npu_26.0.rc1_linux-x86-64.zip, folder: Ascend HDK/Ascend HDK 26.0.RC1,
     sha256: "cea2efc3cffb6717b04106745cc45f65f56438e84a57bd22fc67feafa4b0f9f6", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.1.RC1_linux-aarch64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "7e2a90ff6a149581fccc6bcf14f900758dd175f5d22e2586dc257b591b40273d", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.1.RC1_linux-x86_64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "bcc3b01888c176f4a863afee47ea55aea084c9b1e4fdb4b43bef844a805f9ca1", source: deployer}
  - {name: Ascend-cann-kernels-910_8.1.RC1_linux-aarch64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "0a848e8d22757f88e46355903ad822c1bf6fe5d4acdf0d15bd7079b0725142ad", source: deployer}
  - {name: Ascend-cann-kernels-910_8.1.RC1_linux-x86_64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "d1ed48df3b51ab9bfba95dbefeae19f2347ed0695c62ea7ad982b11e34caf4a2", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.1.RC1_linux-aarch64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "ffd407d2361466845c206a87d5a57a6390d649da04440bc426262833f18887d9", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.1.RC1_linux-x86_64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "ffd967426bf1688ea9dd44f4c6aefc883e340763b7b9a94ce603ce65f333a92e", source: deployer}
  - {name: Ascend-cann-toolkit_8.1.RC1_linux-aarch64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "63813319aaacf446cc6971434acf77af581fb0ce69186ecb85ca0cce6b35ec15", source: deployer}
  - {name: Ascend-cann-toolkit_8.1.RC1_linux-x86_64.zip, folder: CANN/CANN 8.1.RC1,
     sha256: "019869bb0b63def11802cb12e95f45e2aa6a806dddd6353a80a09d1a6e8e46b4", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.2.RC1_linux-aarch64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "63fe694c38718f9fb16936201e7bd1cbfea8b931a2b752f0af679c71e3d108a3", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.2.RC1_linux-x86_64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "200b2e6ae1472ad8c5a575aa787a584f3d76fc74b9d63ae564f419a9c223342c", source: deployer}
  - {name: Ascend-cann-kernels-910_8.2.RC1_linux-aarch64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "ba6a55131a3241a963193b79874dcbde653c3cbd68a31ff44b0b2f07ea154e0e", source: deployer}
  - {name: Ascend-cann-kernels-910_8.2.RC1_linux-x86_64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "c6b939e8093f0ea37bba32489faa3bc18b4919ce838d941e0d72529b176ae5cc", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.2.RC1_linux-aarch64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "c93874922bb220f40be30090fd8d3eb14641f3e658ae7331e266c43bcfea421a", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.2.RC1_linux-x86_64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "4365daf06ca94fc595b31a194489327fede37e6acfd7415027b9ba63ff630396", source: deployer}
  - {name: Ascend-cann-toolkit_8.2.RC1_linux-aarch64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "5b06ca17f73c0a10978ba4d63c23e9dcf3a4b5ee902b7f842a69c250ef6ed045", source: deployer}
  - {name: Ascend-cann-toolkit_8.2.RC1_linux-x86_64.zip, folder: CANN/CANN 8.2.RC1,
     sha256: "8c9e7b8cc052e0ed21694949dc361d04621ca14eaaff1da4103ecac50dee4f74", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.3.RC1_linux-aarch64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "7471eb605b99acba2a18afac9b887d62328e78721e9342db364208ffc485b95d", source: deployer}
  - {name: Ascend-cann-kernels-310p_8.3.RC1_linux-x86_64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "635b94a62fd9d475c7af939728c59a9a0f20150a9483fdc1a0d1c47d27bc3d43", source: deployer}
  - {name: Ascend-cann-kernels-910_8.3.RC1_linux-aarch64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "48392710c0e108ef53c48f9c577f510dd09e9e761967de95ee0f8d7bfc05e5a7", source: deployer}
  - {name: Ascend-cann-kernels-910_8.3.RC1_linux-x86_64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "4d2042148231878e5b9d9c13e08474f2b93b6fee3b60f5c815befff2cb57870f", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.3.RC1_linux-aarch64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "426368a6f77273b9dbf88383408817d15f871c8b169291f638c7f3ab5b5e744d", source: deployer}
  - {name: Ascend-cann-kernels-910b_8.3.RC1_linux-x86_64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "bd0d423fdd605852e91b3bb5139a6fadd8ac092c8f003daeae23e6ad756459cb", source: deployer}
  - {name: Ascend-cann-toolkit_8.3.RC1_linux-aarch64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "659adc6cea68c6ed60783c3b7af54b4221b113151c476f4f190796e9764d8c19", source: deployer}
  - {name: Ascend-cann-toolkit_8.3.RC1_linux-x86_64.zip, folder: CANN/CANN 8.3.RC1,
     sha256: "1a0d80a1cc2636be037a217e5b4cc32af880c69da0a03c33328abe58cb009ccb", source: deployer}
  - {name: Ascend-cann-310p-ops_8.5.0_linux-aarch64.zip, folder: CANN/CANN 8.5.0,
     sha256: "bdfb2f7eb8d642d8d37f51cf7a8ee006e5ff9d9bc19fe8fcaeb2b8bc8d091a5a", source: deployer}
  - {name: Ascend-cann-310p-ops_8.5.0_linux-x86_64.zip, folder: CANN/CANN 8.5.0,
     sha256: "2ca6543e7019277520c98689c938dcc4e66d02c521a1d0f7bf2952dc24f1eb1b", source: deployer}
  - {name: Ascend-cann-910-ops_8.5.0_linux-aarch64.zip, folder: CANN/CANN 8.5.0,
     sha256: "351f2dc7a614ecd2464cc9963627540b83f0bfd98253aeb9def7b947187d12a8", source: deployer}
  - {name: Ascend-cann-910-ops_8.5.0_linux-x86_64.zip, folder: CANN/CANN 8.5.0,
     sha256: "9d60862d52abaa049fbfdbbcca946d06c1bf4ee848ce35192fa25393e750d38c", source: deployer}
  - {name: Ascend-cann-910b-ops_8.5.0_linux-aarch64.zip, folder: CANN/CANN 8.5.0,
     sha256: "feb53734b0eab515b34ffb0cd4ce2e2148f3c0d48cfd701eeaf042e19072742d", source: deployer}
  - {name: Ascend-cann-910b-ops_8.5.0_linux-x86_64.zip, folder: CANN/CANN 8.5.0,
     sha256: "4b15c8dc837f590f62c95a865c991a9ad81378a032bd47eaefb63585db6dc2b8", source: deployer}
  - {name: Ascend-cann-A3-ops_8.5.0_linux-aarch64.zip, folder: CANN/CANN 8.5.0,
     sha256: "272cfc8ce4395b1749ec7acc73710d7effb27baff7ca6229a62c0cfd0003f5ce", source: deployer}
  - {name: Ascend-cann-A3-ops_8.5.0_linux-x86_64.zip, folder: CANN/CANN 8.5.0,
     sha256: "fafa328819f8a647cbab2176901e5c6c882b50a8f9281755d6ff290fb03710f7", source: deployer}
  - {name: Ascend-cann-toolkit_8.5.0_linux-aarch64.zip, folder: CANN/CANN 8.5.0,
     sha256: "1f15fe6eb127d96327df5113d5242e9c193a65a9d18212eb297f320f74aa1d42", source: deployer}
  - {name: Ascend-cann-toolkit_8.5.0_linux-x86_64.zip, folder: CANN/CANN 8.5.0,
     sha256: "5637d98ef0974dd7fe848e8e341d62ff36c89cf47e929114f6a628f32072251a", source: deployer}
  - {name: Ascend-cann-310p-ops_9.0.0_linux-aarch64.zip, folder: CANN/CANN 9.0.0,
     sha256: "b9f366cf434fbf8eaf8ce540981b045e3b6a6ebd0c5d4363e1ef7a5912107d60", source: deployer}
  - {name: Ascend-cann-310p-ops_9.0.0_linux-x86_64.zip, folder: CANN/CANN 9.0.0,
     sha256: "72df3e21615c7b46cefc898e7d1a92436c3c4a077f5887afafd93e3c39795a5a", source: deployer}
  - {name: Ascend-cann-910-ops_9.0.0_linux-aarch64.zip, folder: CANN/CANN 9.0.0,
     sha256: "d0af568eb499f3dcd6a3098fdfa2813c4d9f0ebf61e828b713ee39dba5775d2c", source: deployer}
  - {name: Ascend-cann-910-ops_9.0.0_linux-x86_64.zip, folder: CANN/CANN 9.0.0,
     sha256: "21aadc02539bcbd6033b1e2f90cb58016532a5a5f0b01e13bd319c78126754d2", source: deployer}
  - {name: Ascend-cann-910b-ops_9.0.0_linux-aarch64.zip, folder: CANN/CANN 9.0.0,
     sha256: "4e8a11ee0f2482c9254eb31acee42a781e0def49ce25b497b407a63a46aa2425", source: deployer}
  - {name: Ascend-cann-910b-ops_9.0.0_linux-x86_64.zip, folder: CANN/CANN 9.0.0,
     sha256: "dc21a7823a940e2ab04e624a808d28f43b7a62d3626e8443af38af0f58ddd5fb", source: deployer}
  - {name: Ascend-cann-A3-ops_9.0.0_linux-aarch64.zip, folder: CANN/CANN 9.0.0,
     sha256: "278550d22bbdd3ba74b5244c4246d7ede8feecfde8ba74f7af18848083fbcc07", source: deployer}
  - {name: Ascend-cann-A3-ops_9.0.0_linux-x86_64.zip, folder: CANN/CANN 9.0.0,
     sha256: "4ba3e4e9cb19fe19f94f4a687eed8fdbbfef214792a1b245b12ee081407af259", source: deployer}
  - {name: Ascend-cann-toolkit_9.0.0_linux-aarch64.zip, folder: CANN/CANN 9.0.0,
     sha256: "d7b1fd32d60f46735b8bebed8c6238071493f8f62c385e6d7946d23a65c9780e", source: deployer}
  - {name: Ascend-cann-toolkit_9.0.0_linux-x86_64.zip, folder: CANN/CANN 9.0.0,
     sha256: "899d3c9b025de694fd0b5337735fa7a0e435fdd49ae811aadb86edf1a12ad059", source: deployer}
  - {name: Ascend-docker-runtime_26.0.0_linux-aarch64.run, folder: MindX/MindX 26.0.0,
     sha256: "7c6695a9780c6e27a3a7dcfe38245fa0943d7252f151e03eb7fb843bd88975b5", source: deployer}
  - {name: Ascend-docker-runtime_26.0.0_linux-x86_64.run, folder: MindX/MindX 26.0.0,
     sha256: "c8a25309ffc91879040440dd0ec538b6eb01e1be5678feff0b3bd5a1ae7ca954", source: deployer}
  - {name: Ascend-mindx-toolbox_26.0.1_linux-aarch64.zip, folder: MindX/MindX 26.0.0,
     sha256: "03859930f29592c8cb6db7faa692a5c5bd0c731a73e52bfa845d1746dda71782", source: deployer}
  - {name: Ascend-mindx-toolbox_26.0.1_linux-x86_64.zip, folder: MindX/MindX 26.0.0,
     sha256: "cda8090c167208163f10f9f180d230b1e40b884d274ea571b15f92ab3bbdc932", source: deployer}
  - {name: Ascend-docker-runtime_7.0.RC1_linux-aarch64.run, folder: MindX/MindX 7.0.RC1,
     sha256: "9491915164a4ea39f5395d9ccd54d20d6b63d50e228594c514de6b5b32ad6d9d", source: deployer}
  - {name: Ascend-docker-runtime_7.0.RC1_linux-x86_64.run, folder: MindX/MindX 7.0.RC1,
     sha256: "43992db523d23268d0bd2e16165394886aaaa8c71981ab8f513cb5dd690ec445", source: deployer}
  - {name: Ascend-mindx-toolbox_7.0.RC1_linux-aarch64.zip, folder: MindX/MindX 7.0.RC1,
     sha256: "edb5a2b1f33ca0412af6c78cba4ae439405283302a65ca646a3fc05bb098db3d", source: deployer}
  - {name: Ascend-mindx-toolbox_7.0.RC1_linux-x86_64.zip, folder: MindX/MindX 7.0.RC1,
     sha256: "0f236b6730f71bdc15533bb1fffdf374da5c64d72a553009396b3f82cd8f6fe6", source: deployer}
  - {name: Ascend-docker-runtime_7.1.RC1_linux-aarch64.run, folder: MindX/MindX 7.1.RC1,
     sha256: "2816954e67757bf992c25f1673021df60bdf32be31a62517afc818e5b556eb3b", source: deployer}
  - {name: Ascend-docker-runtime_7.1.RC1_linux-x86_64.run, folder: MindX/MindX 7.1.RC1,
     sha256: "430da8571dabc5fd9056032afbd14a622c467d6b5bc6792837933a060dfc2b8c", source: deployer}
  - {name: Ascend-mindx-toolbox_7.1.RC1_linux-aarch64.zip, folder: MindX/MindX 7.1.RC1,
     sha256: "e1038a63cc34b38b7eff8527a8ad00785a0e9f1a81c830afccdfc4ee865953f8", source: deployer}
  - {name: Ascend-mindx-toolbox_7.1.RC1_linux-x86_64.zip, folder: MindX/MindX 7.1.RC1,
     sha256: "8be569b0bb4b1619c48600b276677fe970e9d3644a88f3b796dedcd5661145fb", source: deployer}
  - {name: Ascend-docker-runtime_7.2.RC1_linux-aarch64.run, folder: MindX/MindX 7.2.RC1,
     sha256: "9baff3733c5668dd61bf4117bc27d9d0a2a4add14548eae7dfa1252f7c769180", source: deployer}
  - {name: Ascend-docker-runtime_7.2.RC1_linux-x86_64.run, folder: MindX/MindX 7.2.RC1,
     sha256: "b3c35b09737a04beafd9d0106a30967a1768ea9662d57ed12b8bfea614a66490", source: deployer}
  - {name: Ascend-mindx-toolbox_7.2.RC1_linux-aarch64.zip, folder: MindX/MindX 7.2.RC1,
     sha256: "5bc1e06edc3c8b25ecd930db4be63b44b4cbf3278160db2a64a7c5ee41903520", source: deployer}
  - {name: Ascend-mindx-toolbox_7.2.RC1_linux-x86_64.zip, folder: MindX/MindX 7.2.RC1,
     sha256: "0643317a32eebf281004fdc2f1ba935dcdf9f5bbae2f51384c15a32a53dc377a", source: deployer}
  - {name: Ascend-docker-runtime_7.3.0_linux-aarch64.run, folder: MindX/MindX 7.3.0,
     sha256: "bebd3afc08e5ab8184c1cb4763b9b797bde893e6a75fb6ef72739d34f7785dad", source: deployer}
  - {name: Ascend-docker-runtime_7.3.0_linux-x86_64.run, folder: MindX/MindX 7.3.0,
     sha256: "a73dbd706233734087b51618de4785ff0d8b126e50bf584042a6c26895c225e1", source: deployer}
  - {name: Ascend-mindx-toolbox_7.3.0_linux-aarch64.zip, folder: MindX/MindX 7.3.0,
     sha256: "dfba171733aa2c48f841908e135504aebf6cf26e29b5f3fec981b070bbd58f6e", source: deployer}
  - {name: Ascend-mindx-toolbox_7.3.0_linux-x86_64.zip, folder: MindX/MindX 7.3.0,
     sha256: "5d509429af75fa328888212bf1b9a3aaa2c516fdfce98d4aef644079e5d4721d", source: deployer}
