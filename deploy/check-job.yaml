# One sweep, split over eight pods. Put in the image that deploy/Dockerfile builds, and then:
#
#   kubectl create configmap rollsim-check --from-file=scenario.toml=web.toml
#   kubectl apply -f deploy/check-job.yaml
#   kubectl logs -l job-name=rollsim-check --tail=-1
#
# Each pod prints its results as JSON. The Job fails if any of them has found a counterexample.
apiVersion: batch/v1
kind: Job
metadata:
  name: rollsim-check
spec:
  completionMode: Indexed
  # The same number as in --shard.
  completions: 8
  parallelism: 8
  # A shard whose pod is lost runs again. One that has an answer would only give it again, and the others go on.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: check
          image: registry.example.com/rollsim:0.1.0
          args:
            - check
            - /scenario/scenario.toml
            - --seeds=1000000
            - --faults=all
            - --shard=$(JOB_COMPLETION_INDEX)/8
            - --output=json
            - --save=/tmp/counterexample.toml
          resources:
            requests: {cpu: "2", memory: 256Mi}
            # It starts as many threads as this allows.
            limits: {cpu: "2"}
          securityContext:
            allowPrivilegeEscalation: false
            runAsNonRoot: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: scenario, mountPath: /scenario, readOnly: true}
      volumes:
        - name: scenario
          configMap: {name: rollsim-check}
