@echo off
rem Builds the environment .venv. Set PYTHON to use another Python, and VENV for another folder.
setlocal
cd /d "%~dp0..\.."
if not defined VENV set "VENV=.venv"
if defined PYTHON (set LAUNCHER="%PYTHON%") else (set LAUNCHER=py -3)

%LAUNCHER% -c "import sys; sys.exit(sys.version_info[:2] != max(sys.version_info[:2], (3, 11)))"
if errorlevel 1 goto no_python
%LAUNCHER% -m venv "%VENV%"
if errorlevel 1 exit /b 1
"%VENV%\Scripts\python.exe" -m pip install --quiet -c packaging\constraints.txt -e ".[dev]"
if errorlevel 1 exit /b 1
echo UQViewer is installed. Try it with: %VENV%\Scripts\uqviewer demo
exit /b 0

:no_python
echo UQViewer needs Python 3.11 or newer. Install it, or set PYTHON to its python.exe. 1>&2
exit /b 1
