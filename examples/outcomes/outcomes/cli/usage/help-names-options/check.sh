help=$(python3 app/notes.py --help)
echo "$help" | grep -e --host
echo "$help" | grep -e --port
