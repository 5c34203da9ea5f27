sample 'dxp format suggest'
