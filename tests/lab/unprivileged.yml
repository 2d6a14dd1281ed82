---
# Light nodes share the host's kernel, so no container in the lab may be privileged.
# The first policy takes the privilege away; the second refuses whatever is left of it.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: lab-drop-privilege
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers
            .filter(c, c.?securityContext.?privileged.orValue(false))
            .map(c, Object.spec.containers{
              name: c.name, securityContext: Object.spec.containers.securityContext{privileged: false}})}}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{initContainers: object.spec.?initContainers.orValue([])
            .filter(c, c.?securityContext.?privileged.orValue(false))
            .map(c, Object.spec.initContainers{
              name: c.name, securityContext: Object.spec.initContainers.securityContext{privileged: false}})}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: lab-drop-privilege
spec:
  policyName: lab-drop-privilege
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lab-refuse-privilege
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  validations:
    - message: the lab runs no privileged container, and none with added kernel-wide capabilities
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])
          + object.spec.?ephemeralContainers.orValue([])).all(c,
            !c.?securityContext.?privileged.orValue(false)
            && !c.?securityContext.?capabilities.?add.orValue([]).exists(name,
              name.upperAscii().matches('ALL|SYS_(ADMIN|MODULE|RAWIO|BOOT|TIME)')))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lab-refuse-privilege
spec:
  policyName: lab-refuse-privilege
  validationActions: [Deny]
