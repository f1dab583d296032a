# Run in new network and mount namespaces: sh two_hosts.sh FOLDER COMMAND...
# This namespace is the host "first", and another, at the end of a virtual cable, is the second.
set -e
folder=$1
shift
mount -t tmpfs none /run
ip netns add second
ip link add near type veth peer name far netns second
ip address add 10.77.0.1/24 dev near
ip -n second address add 10.77.0.2/24 dev far
for link in lo near; do ip link set $link up; done
for link in lo far; do ip -n second link set $link up; done
echo "127.0.1.1 first" > "$folder/first"
echo "10.77.0.1 first" > "$folder/second"

export GLUONISH_COORDINATOR=first:7000 GLUONISH_NUM_WORKERS=2 GLUONISH_JOIN_TIMEOUT=60
with_hosts='mount --bind "$0" /etc/hosts && exec "$@"'
GLUONISH_RANK=1 ip netns exec second sh -c "$with_hosts" "$folder/second" "$@" > "$folder/printed" &
GLUONISH_RANK=0 unshare --mount sh -c "$with_hosts" "$folder/first" "$@"
wait $!
cat "$folder/printed" # only now, or the two hosts' lines could mix
