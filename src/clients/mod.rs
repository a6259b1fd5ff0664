//! kubectl, oc and helm: a command line in, API calls and the tool's own output out.
