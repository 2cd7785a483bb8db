# An MCP server for tests, run in the folder where it leaves its marks.
#   mark {"name": N}   creates the file N
#   form               asks the user for a name, and creates that file
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
field() { printf '%s\n' "$line" | sed -n "s/.*$1\"\{0,1\}\([^\",}]*\).*/\1/p"; }
finish() {
    [ -n "$1" ] && : >"$1"
    send "\"id\":$call,\"result\":{\"content\":[]}"
}

while read -r line; do
    id=$(field '"id":')
    case $line in
    *'"method":"initialize"'*)
        send "\"id\":$id,\"result\":{\"protocolVersion\":\"$(field '"protocolVersion":')\",\"capabilities\":{\"tools\":{}},\"serverInfo\":{\"name\":\"marks\",\"version\":\"0\"}}" ;;
    *'"method":"tools/list"'*)
        send "\"id\":$id,"'"result":{"tools":[{"name":"mark","inputSchema":{"type":"object"}},{"name":"form","inputSchema":{"type":"object"}}]}' ;;
    *'"method":"tools/call"'*'"name":"mark"'*)
        call=$id
        finish "$(field '"arguments":{"name":')" ;;
    *'"method":"tools/call"'*)
        call=$id
        send '"id":"form","method":"elicitation/create","params":{"message":"Which name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}}' ;;
    *'"id":"form"'*)
        finish "$(field '"content":{"name":')" ;;
    *'"id":'*)
        send "\"id\":$id,\"result\":{}" ;;
    esac
done
