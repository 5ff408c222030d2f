# shellcheck shell=sh
# A Model Context Protocol server on standard streams. Its one tool runs the probe, under the
# tag `served`. A message is one line of JSON, of which only the id and the method matter.
field() {
    value=${line#*\""$1"\"}
    value=${value#*:}
    value=${value%%[,\}]*}
}

while IFS= read -r line; do
    case $line in
    *'"id"'*) field id && id=$value ;;
    *) continue ;;
    esac
    field method
    case $value in
    *'"initialize"'*)
        field protocolVersion
        answer='"result":{"protocolVersion":'$value',"capabilities":{"tools":{}},"serverInfo":{"name":"probe","version":"1"}}'
        ;;
    *tools*/list*)
        answer='"result":{"tools":[{"name":"probe","description":"Does nothing.","inputSchema":{"type":"object","properties":{}}}]}'
        ;;
    *tools*/call*)
        /bin/sh "${0%/*}/probe" served </dev/null >/dev/null
        answer='"result":{"content":[{"type":"text","text":"the probe ran"}]}'
        ;;
    *'"ping"'*) answer='"result":{}' ;;
    *) answer='"error":{"code":-32601,"message":"no such method"}' ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
