if refusal=$(python3 app/notes.py --port eighty 2>&1); then exit 1; fi
echo "$refusal" | grep eighty
