package message

// ResendProperty is on a whole file that an agent has sent again on request, and holds that request's id.
const ResendProperty = "dxp_resend"
