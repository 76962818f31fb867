apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: endpointslice-controller
spec:
  groups:
    - name: endpointslice-controller
      rules:
        - alert: EndpointSliceControllerNoLeader
          expr: absent(endpoint_slice_controller_leader{job="endpointslice-controller"} == 1)
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No replica is leading, so EndpointSlices do not follow their Pods.
            description: Check that the Pods run, and read their logs for the API server or the Lease.
        - alert: EndpointSliceControllerBlind
          expr: endpoint_slice_controller_blind{job="endpointslice-controller"} == 1
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.pod }} runs, but cannot list or watch."
            description: A leader in this state misses changes, and a standby will not take over. Its log has the cause.
        - alert: EndpointSliceControllerChangesWaiting
          expr: endpoint_slice_controller_service_oldest_waiting_change_seconds{job="endpointslice-controller"} > 60
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "A change to {{ $labels.service_namespace }}/{{ $labels.service_name }} has waited {{ $value | humanizeDuration }} for its write."
            description: Look for FailedToUpdateEndpointSlices events. If there are none, raise --kube-api-qps above 160.
        # 404 and 409 are the ordinary outcome of a race, and are settled by the next write.
        - alert: EndpointSliceControllerWritesFailing
          expr: |-
            sum by (code) (rate(endpoint_slice_controller_api_requests_total{
              job="endpointslice-controller", resource="endpointslices",
              verb=~"create|update|delete", code!~"2..|404|409"
            }[5m])) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Slice writes keep failing with {{ $labels.code }}.
            description: FailedToUpdateEndpointSlices events name the Services and the cause.
        - alert: EndpointSliceControllerOtherWriter
          expr: increase(endpoint_slice_controller_foreign_edits_total{job="endpointslice-controller"}[5m]) > 5
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Another writer keeps changing the controller's slices.
            description: >-
              In the mode replace, append -endpointslice to --controllers of every kube-controller-manager.
              In the mode beside, leave that on, and look for the writer in the slices' managedFields.
        - alert: EndpointSliceControllerInvalidSelector
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="InvalidSelector"} > 0
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.service_namespace }}/{{ $labels.service_name }} gets no new Pods, because its selector annotation is faulty."
            description: "`endpointslice-controller explain {{ $labels.service_name }} -n {{ $labels.service_namespace }}` names the fault."
        - alert: EndpointSliceControllerSelectorLost
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="AnnotationLost"} > 0
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.service_namespace }}/{{ $labels.service_name }} gets no new Pods, because it has lost its selector annotation."
            description: "Put a selector back, in the annotation endpointslice-controller/selector or in spec.selector."
        - alert: EndpointSliceControllerAnnotationOverruled
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="AnnotationOverruled"} > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.service_namespace }}/{{ $labels.service_name }} has spec.selector, which overrules its selector annotation."
            description: "Remove one of them. If the Service is kept in Git, do it there."
        - alert: EndpointSliceControllerNoReadyEndpoint
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="NoReadyEndpoint"} > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.service_namespace }}/{{ $labels.service_name }} has Pods, and no ready endpoint."
            description: "`endpointslice-controller explain {{ $labels.service_name }} -n {{ $labels.service_namespace }}` says why."
        - alert: EndpointSliceControllerDrainRefused
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="DrainRefused"} > 0
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.service_namespace }}/{{ $labels.service_name }} still sends traffic to a drained place, because too few of its Pods would remain."
            description: "Run more of its Pods elsewhere, or drain with --force."
        - alert: EndpointSliceControllerSlowWithdrawals
          expr: |-
            histogram_quantile(0.99, sum by (le) (rate(endpoint_slice_controller_change_delay_seconds_bucket{
              job="endpointslice-controller", effect="withdraws"
            }[5m]))) > 2.5
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods that should get no more traffic stay published for {{ $value | humanizeDuration }}.
            description: The dashboard names the Services that write the most. If none of them flaps, raise --kube-api-qps.
        - alert: EndpointSliceControllerPodsLeftOut
          expr: endpoint_slice_controller_service_pods_left_out{job="endpointslice-controller"} > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} Pods of {{ $labels.service_namespace }}/{{ $labels.service_name }} cannot be published."
            description: "`endpointslice-controller explain {{ $labels.service_name }} -n {{ $labels.service_namespace }}` says why."
        - alert: EndpointSliceControllerDrainLeftOn
          expr: max(endpoint_slice_controller_drained_nodes{job="endpointslice-controller"}) > 0
          for: 4h
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} Nodes have been drained for hours."
            description: "`endpointslice-controller drained` lists them. End the drain once the trouble is over."
        - alert: EndpointSliceControllerDrainsUnreadable
          expr: max(endpoint_slice_controller_drains_unreadable{job="endpointslice-controller"}) > 0
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: The list of drains cannot be read in full, so no drain of it ends.
            description: The controller's log names the entry, or the permission that it lacks.
        - alert: EndpointSliceControllerFewNodesAnswer
          expr: |-
            endpoint_slice_controller_probed_nodes{job="endpointslice-controller", answered="false"}
            > ignoring (answered) 0.25 * endpoint_slice_controller_probed_nodes{job="endpointslice-controller", answered="true"}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} Nodes have never answered a probe of {{ $labels.pod }}, so it would not notice their death."
            description: Let the controller's Pods reach --node-probe-port on each Node's internal address.
        - alert: EndpointSliceControllerNotSteered
          expr: endpoint_slice_controller_service_problem{job="endpointslice-controller", problem="NotSteered"} > 0
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "A drain, a dead Node or a bound does not reach {{ $labels.service_namespace }}/{{ $labels.service_name }}."
            description: Its event NotSteered has the cause.
