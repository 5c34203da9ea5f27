without_dxp
PATH=$HOME/go/bin:$PATH
cd "$CHECKOUT"
sample 'go install'
rows 72
cd
sample 'dxp status' 'dxp trace' 'rows 96; await prints loaded dxp trace next-day.csv; dxp trace'
saw surface loaded
